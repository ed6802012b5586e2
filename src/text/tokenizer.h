#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/container.h"
#include "base/json.h"
#include "ingot/tasks.h"
#include "text/tokens.h"

namespace ingot {

struct Pipeline;

struct TokenizerFiles {
  std::optional<std::filesystem::path> tokenizer_json;
  std::optional<std::filesystem::path> vocab_txt;  // Read only without a tokenizer.json.
  Json config = Json::object();                    // tokenizer_config.json
};

struct SplitOptions {
  // Fills Tokens::offsets and Tokens::words.
  bool offsets = false;
  // Whether "[SEP]" and the like, when a text holds them, are tokenised as any other text.
  bool special_tokens_are_text = false;
  // Gives only the first so many tokens, and stops reading soon after them.
  size_t most_tokens = SIZE_MAX;
};

// What a model reads: one or two sequences inside the template's special tokens.
struct Encoding {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  bool truncated = false;
  // Where in `ids` each sequence begins.
  size_t first_start = 0;
  size_t second_start = 0;
};

enum class Truncate { kLongestFirst, kOnlyFirst };

// Gives the ids and offsets that the `tokenizers` library gives for the same files. The truncation
// and the padding that tokenizer.json may store are ignored. Text that is not UTF-8 is refused.
// Safe to share between threads.
class Tokenizer {
 public:
  // Adds the tables that a Tokenizer is made from. Refuses an unknown component by name.
  static void Compile(const TokenizerFiles& files, Container& container);
  // The container's sections must outlive the tokenizer.
  explicit Tokenizer(const Container& container);
  ~Tokenizer();

  Tokens Split(std::string_view text, const SplitOptions& options = {}) const;
  // Applies the template for one sequence or for a pair.
  Encoding Wrap(std::span<const int32_t> first,
                std::optional<std::span<const int32_t>> second = std::nullopt) const;
  // How many tokens Wrap() adds.
  size_t SpecialCount(bool pair) const;

  // Split and wrapped. The special tokens stay when the text is cut to `most_tokens`.
  Encoding Encode(std::string_view text, size_t most_tokens = SIZE_MAX,
                  std::optional<Side> side = {}) const;
  // Fails if the one sequence that may be cut is too short to make room.
  Encoding EncodePair(std::string_view first, std::string_view second, size_t most_tokens,
                      Truncate truncate = Truncate::kLongestFirst,
                      std::optional<Side> side = {}) const;

  std::optional<int32_t> IdOf(std::string_view token) const;
  // The text of one token alone; empty for an id that has none.
  std::string Decode(int32_t id) const;
  std::string Decode(std::span<const int64_t> ids, bool skips_special) const;
  bool HasToken(int64_t id) const;
  bool IsSpecial(int32_t id) const;
  // Whether this is a WordPiece that cannot start a word, such as "##ing".
  bool ContinuesWord(int32_t id) const;
  // How many of a text's last words can change when more text follows.
  size_t DoubtfulWords() const;

 private:
  // Splits only as much as is needed to cut the text to `most_tokens`, and to know that it is cut.
  std::vector<int32_t> IdsToCut(std::string_view text, size_t most_tokens, bool cuts_left) const;
  bool CutsLeft(std::optional<Side> side) const;
  std::string_view TokenOf(int32_t id) const;
  size_t Room(size_t most_tokens, bool pair) const;

  std::unique_ptr<const Pipeline> pipeline_;
};

}  // namespace ingot
