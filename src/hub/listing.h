#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace ingot {

struct HubFile {
  uint64_t size;
  std::string git_hash;
  std::string sha256;  // Only of a large file, whose git hash is that of its pointer.

  // The name of its blob, and the hash that its bytes must have.
  const std::string& etag() const { return sha256.empty() ? git_hash : sha256; }
};

// The files of one commit, by path.
using Listing = std::map<std::string, HubFile, std::less<>>;

// Hashes become paths, so nothing else may pass for one.
inline bool IsHash(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

inline bool IsCommit(std::string_view text) { return IsHash(text, 40); }

}  // namespace ingot
