// `ingot sys`

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/cpu_count.h"
#include "graph/node.h"
#include "kernels/isa.h"
#include "toolchain/commands.h"
#include "toolchain/outputs.h"
#include "toolchain/stage_cache.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

std::optional<std::string> CpuField(std::string_view name) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::pair<std::string_view, std::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    if (absl::StripAsciiWhitespace(field.first) == name)
      return std::string(absl::StripAsciiWhitespace(field.second));
  }
  return std::nullopt;
}

Json InstructionSets() {
  const auto flags = CpuField("flags");
  if (!flags) return nullptr;
  const std::vector<std::string> all = absl::StrSplit(*flags, ' ');
  Json found = Json::array();
  for (const char* name :
       {"avx2", "fma", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8"}) {
    if (std::ranges::count(all, name) > 0) found.push_back(name);
  }
  return found;
}

// A wheel keeps the core library in a folder beside the package's.
Json PluginPath() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&PluginPath), &library) == 0) return nullptr;
  for (const char* folder : {".", "../ingot"}) {
    std::error_code error;
    fs::path path = fs::canonical(
        fs::path(library.dli_fname).parent_path() / folder / "libingot_onnxruntime.so", error);
    if (!error) return path;
  }
  return nullptr;
}

}  // namespace

Report Sys(const Request& request) {
  const auto known = [](int64_t count) { return count > 0 ? Json(count) : Json(); };
  const StageCache cache(request.cache);
  const Json facts = {{"cpu", OrNull(CpuField("model name"))},
                      {"instruction_sets", InstructionSets()},
                      {"instruction_set_used", Name(kernels::ActiveIsa())},
                      {"cores", known(sysconf(_SC_NPROCESSORS_ONLN))},
                      {"usable_cores", UsableCpus()},
                      {"memory_bytes", known(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))},
                      {"version", INGOT_VERSION},
                      {"newest_opset", kNewestOpset},
                      {"onnxruntime_plugin", PluginPath()},
                      {"cache", cache.root()},
                      {"cache_free_bytes", OrNull(FreeBytes(cache.root()))}};
  return {facts, {Facts("System", facts)}};
}

}  // namespace ingot::toolchain
