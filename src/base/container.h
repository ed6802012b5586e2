#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace ingot {

// Named sections of bytes, which a file can hold and give back by mapping.
class Container {
 public:
  struct Section {
    Bytes bytes;
    std::shared_ptr<const void> owner;
  };

  // Maps a file that Save() wrote. Small sections are always checked against their checksums, and
  // large ones only if the file was touched since.
  static Container Map(const std::filesystem::path& path);
  void Save(const std::filesystem::path& path) const;
  // The same in memory. Parse() copies the bytes, and checks every section.
  static Container Parse(Bytes bytes);
  std::string Serialize() const;
  // With memory of its own, so that it no longer depends on any file.
  Container Copied() const;

  // The bytes of all sections.
  size_t size() const;
  // A hash of their names and contents.
  uint64_t Fingerprint() const;

  void Add(std::string name, Section section);
  // Keeps a string or a vector of plain values.
  template <class Range>
  void Keep(std::string name, Range range) {
    auto owner = std::make_shared<const Range>(std::move(range));
    Add(std::move(name), {std::as_bytes(std::span(*owner)), owner});
  }

  bool Has(std::string_view name) const { return sections_.contains(name); }
  const Section& Get(std::string_view name) const;
  std::string_view Text(std::string_view name) const { return AsText(Get(name).bytes); }
  template <class T>
  std::span<const T> Array(std::string_view name) const {
    return AsArray<T>(Get(name).bytes);
  }

 private:
  // Large sections are trusted if the bytes were written at the time `modified`.
  static Container Read(const Section& whole, std::optional<int64_t> modified);
  void Write(int64_t modified, const std::function<void(Bytes)>& append) const;

  std::map<std::string, Section, std::less<>> sections_;
};

}  // namespace ingot
