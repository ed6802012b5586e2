#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/error.h"

namespace ingot {

struct TokenizedText {
  std::vector<int32_t> ids;
  // Half open, in code points of the text.
  std::vector<std::pair<size_t, size_t>> offsets;
};

struct ModelInput {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  bool truncated;
};

// A model's tokenizer, loaded without its weights. Any number of threads may call one at once.
class ModelTokenizer {
 public:
  // `name` is a hub name or a folder. An empty revision is "main".
  explicit ModelTokenizer(const std::string& name, const std::string& revision = "");

  // Without special tokens around it.
  TokenizedText Split(std::string_view text) const;
  // With special tokens. Of a pair that is too long, the longer text is cut first.
  ModelInput Encode(std::string_view text, std::optional<std::string_view> pair = std::nullopt,
                    size_t max_tokens = SIZE_MAX) const;
  // The text of one token.
  std::string Decode(int32_t id) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace ingot
