#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"

namespace ingot {

// Puts special tokens around sequences, and trims spaces from offsets.
class PostProcessor {
 public:
  explicit PostProcessor(const Json& components);

  Encoding Wrap(std::span<const int32_t> first,
                std::optional<std::span<const int32_t>> second) const;
  size_t SpecialCount(bool pair) const { return pair ? pair_.size() - 2 : single_.size() - 1; }

  bool trims_offsets() const { return trims_offsets_; }
  // Takes from `offset`, a range of `text`, as many characters as its token has spaces at each end.
  ByteRange Trim(std::string_view text, ByteRange offset, size_t leading, size_t trailing,
                 bool is_first) const;

 private:
  // A special token, or the place of a sequence.
  struct Slot {
    int32_t id;
    int32_t type;
  };
  static constexpr int32_t kFirst = -1;
  static constexpr int32_t kSecond = -2;

  static std::vector<Slot> SlotsOf(const Json& component, bool pair);

  std::vector<Slot> single_ = {{kFirst, 0}};
  std::vector<Slot> pair_ = {{kFirst, 0}, {kSecond, 1}};
  bool trims_offsets_ = false;
  bool space_was_added_ = false;
};

}  // namespace ingot
