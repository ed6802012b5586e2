#include "toolchain/stage_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/container.h"
#include "base/file_writer.h"
#include "base/write_failure.h"
#include "compile/cache.h"
#include "compile/cache_limit.h"
#include "hub/listing.h"
#include "toolchain/config.h"
#include "toolchain/digests.h"
#include "toolchain/report.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

constexpr const char* kEntryFile = "entry.json";
constexpr size_t kKeyDigits = 32;

// The cache may be in a folder that holds the user's files too, so only these names are entries.
bool IsStageName(std::string_view name) {
  const size_t dash = name.find('-');
  return dash != std::string::npos && IsHash(name.substr(dash + 1), kKeyDigits);
}

// Empty if the folder is not there, or cannot be read.
std::vector<fs::path> Contents(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> paths(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(paths);
  return paths;
}

// A file that nothing has touched since it was written is not hashed again.
std::optional<Json> ReadIfWhole(const fs::path& folder) {
  try {
    Json entry = ReadJson(folder / kEntryFile);
    if (entry.at("checksum") != Sha256(AsBytes(Pretty(entry.at("facts"))))) return std::nullopt;
    for (const Json& file : entry.at("files")) {
      const std::string name = file.at("name");
      if (entry.at("identities").at(name) != FileIdentity(folder / name) &&
          Listing(folder, name) != file)
        return std::nullopt;
    }
    return entry;
  } catch (const Error&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

void Fill(const fs::path& folder, Json entry, const std::function<Json(const fs::path&)>& make) {
  std::error_code ignored;
  for (const fs::path& old : Contents(folder)) fs::remove_all(old, ignored);
  try {
    entry["facts"] = make(folder);
    entry["checksum"] = Sha256(AsBytes(Pretty(entry["facts"])));
    entry["files"] = Json::array();
    for (const fs::path& file : Contents(folder)) {
      entry["identities"][file.filename().string()] = FileIdentity(file);
      entry["files"].push_back(Listing(folder, file.filename()));
    }
    WriteFile(folder / kEntryFile, AsBytes(Pretty(entry)));
  } catch (...) {
    fs::remove_all(folder, ignored);
    throw;
  }
}

CachedItem ItemAt(const fs::path& path, bool is_stage) {
  struct stat status{};
  stat(path.c_str(), &status);
  const std::string name = path.filename();
  CachedItem item{path, "", is_stage ? name.substr(0, name.find('-')) : "compiled", 0,
                  std::max(status.st_mtime, is_stage ? 0 : status.st_atime)};
  for (const fs::path& file : is_stage ? Contents(path) : std::vector{path}) {
    if (stat(file.c_str(), &status) == 0) item.bytes += status.st_size;
  }
  try {
    item.model = is_stage ? Require<std::string>(ReadJson(path / kEntryFile), "model")
                          : std::string(Container::Map(path).Text("key"));
  } catch (const Error&) {
    item.model = "(incomplete)";
  }
  // The engine's key begins with the model's address, which for a hub model is its cache folder.
  item.model = item.model.substr(0, item.model.find('\n'));
  if (const size_t at = item.model.find("/models--"); !is_stage && at != std::string::npos) {
    item.model = item.model.substr(0, item.model.rfind('@'))
                     .substr(at + std::string_view("/models--").size());
    if (const size_t slash = item.model.find("--"); slash != std::string::npos)
      item.model.replace(slash, 2, "/");
  }
  return item;
}

// Returns false for one that a build is using.
bool Remove(const CachedItem& item) {
  const Descriptor held(open(item.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (held && flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  std::error_code error;
  fs::remove_all(item.path, error);
  if (error) throw WriteFailure("remove", item.path, error.value());
  return true;
}

}  // namespace

uint64_t TotalOf(const std::vector<CachedItem>& items) {
  uint64_t bytes = 0;
  for (const CachedItem& item : items) bytes += item.bytes;
  return bytes;
}

Shrinkage Shrink(std::vector<CachedItem> items, uint64_t most_bytes) {
  std::ranges::stable_sort(items, {}, &CachedItem::last_use);
  const uint64_t total = TotalOf(items);
  Shrinkage done;
  for (const CachedItem& item : items) {
    if (most_bytes > 0 && total - done.freed_bytes <= most_bytes) break;
    Remove(item) ? done.freed_bytes += item.bytes : ++done.in_use;
  }
  return done;
}

std::string ToolchainStamp() { return CacheEntry("", "").key(); }

StageCache::StageCache(const fs::path& root)
    : root_(fs::absolute(root.empty() ? CacheFolder() : root)) {}

StageEntry StageCache::Get(const std::string& model, const std::string& stage, const Json& key,
                           bool may_reuse, const std::function<Json(const fs::path&)>& make) const {
  const fs::path folder =
      root_ / "stages" /
      (stage + "-" + Sha256(AsBytes(Pretty(key) + ToolchainStamp())).substr(0, kKeyDigits));
  const uint64_t limit = CacheLimit();
  bool was_made = false;
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (may_reuse || was_made) {
      auto lock = std::make_shared<FolderLock>(folder, FolderLock::Mode::kShared);
      if (const auto entry = ReadIfWhole(folder)) {
        utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
        if (was_made) MakeRoom(limit);
        return {folder, entry->at("files"), entry->at("facts"), !was_made, std::move(lock)};
      }
    }
    const FolderLock sole(folder, FolderLock::Mode::kSole);
    if (may_reuse && ReadIfWhole(folder)) continue;
    Fill(folder, {{"format_version", kFormatVersion}, {"model", model}}, make);
    was_made = true;
  }
  throw RunError("{} is removed or damaged as soon as it is written", folder.string());
}

void StageCache::MakeRoom(uint64_t limit) const try {
  Shrink(Stages(), limit);
} catch (const Error&) {
  return;  // An entry that another user owns is no reason for a build to fail.
}

std::vector<CachedItem> StageCache::Stages() const {
  std::vector<CachedItem> items;
  for (const fs::path& path : Contents(root_ / "stages")) {
    if (IsStageName(path.filename().string())) items.push_back(ItemAt(path, true));
  }
  return items;
}

std::vector<CachedItem> StageCache::Items() const {
  std::vector<CachedItem> items = Stages();
  for (const fs::path& path : Contents(root_ / "compiled")) {
    if (IsCompiledName(path.filename().string())) items.push_back(ItemAt(path, false));
  }
  std::ranges::stable_sort(items, {}, &CachedItem::last_use);
  return items;
}

}  // namespace ingot::toolchain
