#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/container.h"

namespace ingot {

// Files that something was made from, each with its FileIdentity() from before it was read. A file
// that was looked for and not found counts too.
using Sources = std::map<std::string, std::string>;

// Whether every file that `compiled` was made from is still as it was.
bool IsCurrent(const Container& compiled);
void SetSources(Container& compiled, const Sources& sources);

// $INGOT_CACHE, else "ingot" in the user's cache folder.
std::filesystem::path CacheFolder();

// The place of one compiled file. It is never the only copy of anything, so every failure here
// costs only time.
class CacheEntry {
 public:
  // `request` is what the user asked for, and names the file: a newer compilation of the same
  // request replaces the older one. `version` is anything else that must be unchanged.
  CacheEntry(const std::string& request, const std::string& version);

  // Nothing if the file is absent, damaged, or older than a source or than this build of ingot.
  std::optional<Container> Open() const;
  // Returns the mapped file, or a copy in memory if it could not be written: neither reads the
  // model's own files. Older files make room for it.
  Container Store(Container container, const Sources& sources) const;
  const std::string& key() const { return key_; }

 private:
  std::filesystem::path path_;
  std::string key_;
  uint64_t limit_;
};

}  // namespace ingot
