#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "base/container.h"

namespace ingot {

struct Encoding {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  bool truncated = false;
};

// Gives the ids that the `tokenizers` library gives for the same tokenizer.json. Safe to share
// between threads.
class Tokenizer {
 public:
  // Adds the tables that a Tokenizer is made from. Refuses an unknown component by name.
  static void Compile(const std::filesystem::path& tokenizer_json, Container& container);
  // The container's sections must outlive the tokenizer.
  explicit Tokenizer(const Container& container);
  ~Tokenizer();

  // With special tokens, which stay when the text is cut to `most_tokens`. The truncation and the
  // padding that tokenizer.json may store are ignored. Refuses text that is not UTF-8.
  Encoding Encode(std::string_view text, size_t most_tokens = SIZE_MAX) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace ingot
