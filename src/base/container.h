#pragma once

#include <filesystem>
#include <map>
#include <memory>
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
  std::map<std::string, Section, std::less<>> sections_;
};

}  // namespace ingot
