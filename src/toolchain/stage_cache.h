#pragma once

// The results of stages, each in a folder that is named after all that went into it.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "toolchain/folder_lock.h"

namespace ingot::toolchain {

// Changes with every build of ingot, and with the instruction set.
std::string ToolchainStamp();

struct StageEntry {
  std::filesystem::path folder;
  Json files;  // A Listing() of each.
  Json facts;
  bool was_reused;
  // So that nothing prunes the files while they are needed.
  std::shared_ptr<FolderLock> lock;
};

struct CachedItem {
  std::filesystem::path path;
  std::string model;
  std::string stage;
  uint64_t bytes;
  int64_t last_use;  // In seconds since 1970.
};

uint64_t TotalOf(const std::vector<CachedItem>& items);

struct Shrinkage {
  uint64_t freed_bytes = 0;
  size_t in_use = 0;
};

// Removes the least recently used until the rest fit. Those that a build is using stay.
Shrinkage Shrink(std::vector<CachedItem> items, uint64_t most_bytes);

class StageCache {
 public:
  // An empty root is the usual cache folder.
  explicit StageCache(const std::filesystem::path& root);
  const std::filesystem::path& root() const { return root_; }

  // `make` fills an empty folder, and returns its facts. It is called unless an undamaged entry has
  // this key and `may_reuse`. If it fails, nothing is left. Old entries make room for a new one.
  StageEntry Get(const std::string& model, const std::string& stage, const Json& key,
                 bool may_reuse,
                 const std::function<Json(const std::filesystem::path&)>& make) const;

  // The stages and the engine's compiled files, least recently used first.
  std::vector<CachedItem> Items() const;

 private:
  std::vector<CachedItem> Stages() const;
  void MakeRoom(uint64_t limit) const;

  std::filesystem::path root_;
};

}  // namespace ingot::toolchain
