// The commands about this machine and its cache.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fmt/chrono.h>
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

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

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

uint64_t TotalOf(const std::vector<CachedItem>& items) {
  uint64_t bytes = 0;
  for (const CachedItem& item : items) bytes += item.bytes;
  return bytes;
}

Report List(const std::vector<CachedItem>& items) {
  Report report{
      {{"entries", Json::array()}},
      {{"Entries, least recently used first", {"model", "stage", "size", "last use (UTC)"}}}};
  for (const CachedItem& item : items) {
    const std::string time = fmt::format("{:%FT%TZ}", fmt::gmtime(item.last_use));
    report.data["entries"].push_back({{"model", item.model},
                                      {"stage", item.stage},
                                      {"bytes", item.bytes},
                                      {"last_use", time},
                                      {"path", item.path}});
    report.tables[0].rows.push_back({{item.model}, {item.stage}, Size(item.bytes), {time}});
  }
  return report;
}

Json Shrink(const std::vector<CachedItem>& items, uint64_t most_bytes) {
  const uint64_t total = TotalOf(items);
  uint64_t freed = 0;
  size_t in_use = 0;
  for (const CachedItem& item : items) {
    if (most_bytes > 0 && total - freed <= most_bytes) break;
    StageCache::Remove(item) ? freed += item.bytes : ++in_use;
  }
  return {{"freed_bytes", freed}, {"left_bytes", total - freed}, {"entries_in_use", in_use}};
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

Report Cache(const Request& request) {
  if (request.max_size.has_value() != (request.action == "prune"))
    throw UsageError("--max-size goes with prune, and prune needs it");
  const StageCache cache(request.cache);
  std::vector<CachedItem> items = cache.Items();
  for (const std::string& model : request.models) {
    std::erase_if(items, [&](const CachedItem& item) {
      std::error_code ignored;
      return item.model != model && fs::weakly_canonical(item.model, ignored) !=
                                        fs::weakly_canonical(fs::absolute(model), ignored);
    });
  }
  if (request.action == "list") return List(items);
  const Json facts = request.action != "info"
                         ? Shrink(items, request.max_size.value_or(0))
                         : Json{{"folder", cache.root()},
                                {"entries", items.size()},
                                {"bytes", TotalOf(items)},
                                {"free_bytes", OrNull(FreeBytes(cache.root()))}};
  return {facts, {Facts("Cache", facts)}};
}

}  // namespace ingot::toolchain
