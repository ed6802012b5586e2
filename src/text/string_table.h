#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/container.h"

namespace ingot {

// A hash table from strings to ids that is used straight from a mapped file.
class StringTable {
 public:
  using Entry = std::pair<std::string, int32_t>;

  // Adds two sections whose names start with `name`. Of equal strings, the last wins.
  static void Build(std::span<const Entry> entries, const std::string& name, Container& container);
  StringTable(const Container& container, const std::string& name);

  std::optional<int32_t> Find(std::string_view text) const;

 private:
  struct Slot {
    uint32_t hash;
    uint32_t offset;
    uint32_t length;
    int32_t id = -1;  // Negative in an empty slot.
  };

  // The slot that holds `text`, or the empty one where it would go.
  static size_t Probe(std::span<const Slot> slots, std::string_view strings, std::string_view text,
                      uint32_t hash);

  std::span<const Slot> slots_;
  std::string_view strings_;
};

}  // namespace ingot
