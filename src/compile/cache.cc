#include "compile/cache.h"

#include <link.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "base/environment.h"
#include "base/file.h"
#include "base/packed_json.h"
#include "compile/cache_limit.h"
#include "kernels/isa.h"

namespace ingot {
namespace {

// A hash of this library's ELF notes, which hold the linker's digest of its code. Unlike a version
// number, it changes with every change to a kernel's layout or a rule.
uint64_t BuildHash() {
  uint64_t hash = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* result) {
        const auto own = std::bit_cast<uintptr_t>(&BuildHash) - library->dlpi_addr;
        uint64_t notes = 0;
        bool is_ours = false;
        for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          is_ours =
              is_ours || (segment.p_type == PT_LOAD && own - segment.p_vaddr < segment.p_memsz);
          if (segment.p_type != PT_NOTE) continue;
          notes ^= XXH3_64bits(std::bit_cast<void*>(library->dlpi_addr + segment.p_vaddr),
                               segment.p_memsz);
        }
        if (is_ours) *static_cast<uint64_t*>(result) = notes;
        return is_ours ? 1 : 0;
      },
      &hash);
  return hash;
}

}  // namespace

bool IsCurrent(const Container& compiled) {
  return std::ranges::all_of(Unpacked<Sources>(compiled.Text("sources")), [](const auto& source) {
    return FileIdentity(source.first) == source.second;
  });
}

void SetSources(Container& compiled, const Sources& sources) {
  compiled.Keep("sources", PackJson(sources));
}

std::filesystem::path CacheFolder() {
  const auto folder = Variable("INGOT_CACHE");
  return folder ? std::filesystem::path(*folder) : UserCacheFolder() / "ingot";
}

CacheEntry::CacheEntry(const std::string& request, const std::string& version)
    : limit_(CacheLimit()) {
  const std::string name = fmt::format("{}\n{}", request, Name(kernels::ActiveIsa()));
  path_ = CacheFolder() / "compiled" /
          fmt::format("{:016x}.ingot", XXH3_64bits(name.data(), name.size()));
  key_ = fmt::format("{}\n{}\n{} {:016x}", name, version, INGOT_VERSION, BuildHash());
}

std::optional<Container> CacheEntry::Open() const {
  try {
    Container container = Container::Map(path_);
    if (container.Text("key") != key_ || !IsCurrent(container)) return std::nullopt;
    MarkUsed(path_);
    return container;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Container CacheEntry::Store(Container container, const Sources& sources) const {
  container.Keep("key", key_);
  SetSources(container, sources);
  MakeRoomBeside(path_, limit_, container.size());
  try {
    container.Save(path_);
  } catch (const Error&) {
    return container.Copied();
  }
  std::optional<Container> stored = Open();
  return stored ? *std::move(stored) : container.Copied();
}

}  // namespace ingot
