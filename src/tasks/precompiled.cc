#include "tasks/precompiled.h"

#include <xxhash.h>

#include "base/file.h"
#include "compile/cache.h"
#include "tasks/recipe.h"

namespace ingot {
namespace {

using Hashes = std::map<std::string, uint64_t>;

// The hash of a file that is absent.
constexpr uint64_t kAbsent = 0;

std::string Stamp(Compute compute) { return CacheEntry(std::string(Name(compute)), "").key(); }

uint64_t HashOf(const std::filesystem::path& path) {
  const auto file = MappedFile::Open(path);
  return XXH3_64bits(file->bytes().data(), file->bytes().size());
}

}  // namespace

void StampPrecompiled(const ModelFiles& files, Compute compute, Container& compiled) {
  Hashes hashes;
  for (const std::string& path : files.absent()) hashes[path] = kAbsent;
  for (const std::string& path : files.fetched()) hashes[path] = HashOf(files.folder() / path);
  compiled.Keep("stamp", Stamp(compute));
  compiled.Keep("hashes", Json::to_cbor(hashes));
}

std::optional<Container> OpenPrecompiled(ModelFiles& files, std::optional<Task> task,
                                         Compute compute) {
  if (!files.commit().empty() || !files.named_file().empty()) return std::nullopt;
  if (!files.Has(kPrecompiledFile)) return std::nullopt;
  try {
    Container compiled = Container::Map(files.folder() / kPrecompiledFile);
    if (compiled.Text("stamp") != Stamp(compute)) return std::nullopt;
    if (task && *task != Recipe::Load(compiled).task) return std::nullopt;
    for (const auto& [path, hash] : Json::from_cbor(compiled.Text("hashes")).get<Hashes>()) {
      if ((files.Has(path) ? HashOf(files.folder() / path) : kAbsent) != hash) return std::nullopt;
    }
    SetSources(compiled, files.sources());
    return compiled;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace ingot
