// `ingot cache`

#include <fmt/chrono.h>

#include "toolchain/commands.h"
#include "toolchain/outputs.h"
#include "toolchain/stage_cache.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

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

Json Pruned(const std::vector<CachedItem>& items, uint64_t most_bytes) {
  const auto [freed, in_use] = Shrink(items, most_bytes);
  return {
      {"freed_bytes", freed}, {"left_bytes", TotalOf(items) - freed}, {"entries_in_use", in_use}};
}

}  // namespace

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
                         ? Pruned(items, request.max_size.value_or(0))
                         : Json{{"folder", cache.root()},
                                {"entries", items.size()},
                                {"bytes", TotalOf(items)},
                                {"free_bytes", OrNull(FreeBytes(cache.root()))}};
  return {facts, {Facts("Cache", facts)}};
}

}  // namespace ingot::toolchain
