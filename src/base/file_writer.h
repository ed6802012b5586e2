#pragma once

#include <cstdint>
#include <filesystem>

#include "base/bytes.h"
#include "base/file.h"

namespace ingot {

// Writes all of `bytes`, through short writes and signals. `path` is for the error.
void WriteAll(int descriptor, Bytes bytes, const std::filesystem::path& path);

void CreateFolders(const std::filesystem::path& folder);

// Where a write to `path` lands: at the end of its links, even if no file is there yet.
std::filesystem::path FollowLinks(const std::filesystem::path& path);

// Removes the temporary file of a FileWriter whose process is gone. Any other file stays.
void RemoveIfAbandoned(const std::filesystem::path& temporary);

// The one way that ingot writes a file: readers see the old file or the whole new one, which keeps
// its permissions and the links that lead to it. A device or a pipe is refused.
class FileWriter {
 public:
  // Writes to a temporary file beside `path`, which is removed unless Commit() succeeds. A new
  // file gets no permission beyond `most`.
  explicit FileWriter(const std::filesystem::path& path,
                      std::filesystem::perms most = std::filesystem::perms::all);
  // Appends to `partial`, which survives a failure so that a later run can go on from it. Fails if
  // another process is writing to it.
  FileWriter(const std::filesystem::path& path, std::filesystem::path partial);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  // With the part of a failed Append() that was written.
  uint64_t size() const;
  void Append(Bytes bytes);
  void Overwrite(uint64_t offset, Bytes bytes);
  void Truncate(uint64_t size);
  void SetModified(int64_t nanoseconds);
  void Commit();

 private:
  void Open(std::filesystem::perms most);
  void KeepPermissions(unsigned extra);
  void Seek(uint64_t offset);

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool keep_temporary_ = false;
};

void WriteFile(const std::filesystem::path& path, Bytes bytes);

}  // namespace ingot
