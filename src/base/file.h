#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace ingot {

// Owns a file descriptor; -1 is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// A whole file, mapped read-only.
class MappedFile {
 public:
  static std::shared_ptr<const MappedFile> Open(const std::filesystem::path& path);
  // The same, but refuses a file that is empty or only a Git LFS pointer.
  static std::shared_ptr<const MappedFile> OpenModelFile(const std::filesystem::path& path);

  MappedFile(Bytes bytes, int64_t modified) : bytes_(bytes), modified_(modified) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  std::string_view text() const { return AsText(bytes_); }
  // The time of the last write, in nanoseconds since 1970.
  int64_t modified() const { return modified_; }

 private:
  Bytes bytes_;
  int64_t modified_;
};

// An owner of `part` of a mapped file. When the last copy goes, that part's pages stop counting as
// this process's memory, so a large model is never held whole while it is converted.
std::shared_ptr<const void> Lease(std::shared_ptr<const MappedFile> file, Bytes part);

// Text that changes whenever the file does, found without reading it.
std::string FileIdentity(const std::filesystem::path& path);

// Returns `path` if it cannot leave the folder that it is joined to. The check is lexical, because
// the files of a cached hub snapshot are links that lead out of it.
std::filesystem::path Confined(std::string_view path);

// Refuses external data that is a link to somewhere outside both `folder` and the folder that the
// model's own file leads to, which in a hub cache is where all its files lead.
void RequireBeside(const std::filesystem::path& data, const std::filesystem::path& model,
                   const std::filesystem::path& folder);

}  // namespace ingot
