#pragma once

// What each task takes and gives. Options have the names of Python's keywords.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/error.h"

namespace ingot {

using Texts = std::span<const std::string_view>;

// A JPEG, PNG or WebP file: its path, or its bytes.
using Image = std::variant<std::filesystem::path, std::span<const std::byte>>;
using Images = std::span<const Image>;

// One input of a call is at fault, and the call would go on without it. If several are, this is
// any one of them. The message never quotes the input.
class InputError : public Error {
 public:
  InputError(ErrorKind kind, size_t index, const std::string& reason)
      : Error(kind, "input " + std::to_string(index) + ": " + reason),
        index_(index),
        reason_(reason) {}

  // Into the call's texts, images, documents or questions.
  size_t index() const { return index_; }
  // The message without the index.
  const std::string& reason() const { return reason_; }

 private:
  size_t index_;
  std::string reason_;
};

// The end at which a text that is too long loses tokens.
enum class Side { kRight, kLeft };

struct EmbedOptions {
  // One of the prompts that the model declares; its default prompt if not given.
  std::optional<std::string> prompt_name;
  // Keeps only the leading dimensions.
  std::optional<size_t> dimensions;
  // Whether the vectors returned have length 1; as the model declares if not given.
  std::optional<bool> normalize;
  // As the tokenizer declares if not given.
  std::optional<Side> truncation_side;
};

struct Embeddings {
  size_t dimensions = 0;
  std::vector<float> values;    // A row per input.
  std::vector<bool> truncated;  // Whether each text was cut to the model's length limit.
  std::vector<size_t> tokens;   // How many the model read of each text.
};

struct RerankOptions {
  // Gives logits, in place of the model's activation of them.
  bool raw_scores = false;
  std::optional<size_t> top_k;
};

struct RankedDocument {
  size_t index;
  float score;
  bool truncated;
};

struct ClassifyOptions {
  // Zero-shot, for a model trained on entailment: the labels to choose from, the sentence in which
  // each takes the place of "{}", and whether each is scored on its own.
  std::vector<std::string> labels;
  std::string hypothesis_template = "This example is {}.";
  bool multi_label = false;

  // Gives logits, in place of the model's activation of them.
  bool raw_scores = false;
  std::optional<size_t> top_k;
  // As the tokenizer declares if not given.
  std::optional<Side> truncation_side;
};

struct TextPair {
  std::string_view first;
  std::string_view second;
};

struct ScoredLabel {
  std::string label;
  float score;
  // The output that it comes from, if the model has several heads; otherwise empty.
  std::string head;
};

struct Classification {
  std::vector<ScoredLabel> labels;  // Head by head, best first.
  bool truncated = false;
  size_t tokens = 0;  // How many the model read.
};

// What the ends of a span count. Spans are half open, in the caller's own text.
enum class Offsets { kCodePoints, kBytes, kUtf16 };
// From "code_points", "bytes" or "utf16".
Offsets ParseOffsets(std::string_view name);

// How the labels of tokens become spans.
enum class Aggregation {
  kAuto,     // kViterbi for a model that was made for it, and otherwise kFirst.
  kFirst,    // A word has its first token's label.
  kMax,      // A word has its surest token's label.
  kAverage,  // A word has the label that is likeliest on average over its tokens.
  kSimple,   // Each token that is not blank has its own label.
  kViterbi,  // The likeliest labels in which every span is begun and ended.
  kArgmax,   // Each token's likeliest label, with broken spans repaired.
  kNone,     // No spans: every token with its likeliest label, even "O".
};
// From "auto", "first", "max", "average", "simple", "viterbi", "argmax" or "none".
Aggregation ParseAggregation(std::string_view name);

struct EntityOptions {
  Aggregation aggregation = Aggregation::kAuto;
  // The tokens that neighbouring windows over a long text share. If the model sees only so far, the
  // default gives what one pass over the whole text would.
  std::optional<size_t> stride;
  Offsets offsets = Offsets::kCodePoints;
  // Only spans of these are wanted; all if it is empty.
  std::vector<std::string> categories;
  // For kViterbi, in place of the model's own viterbi_calibration.json.
  std::optional<std::filesystem::path> calibration;
};

struct Entity {
  std::string label;
  size_t start;
  size_t end;
  std::string text;
  float score;
};

// What takes a span's place: "<PRIVATE_EMAIL>", "<REDACTED>" or "****".
enum class Placeholder { kTyped, kPlain, kMask };
// From "typed", "plain" or "mask".
Placeholder ParsePlaceholder(std::string_view name);
std::string PlaceholderFor(std::string_view category, Placeholder style);

struct RedactOptions {
  EntityOptions entities;
  Placeholder placeholder = Placeholder::kTyped;
};

struct Question {
  std::string_view question;
  std::string_view context;
};

struct AnswerOptions {
  // In tokens.
  size_t max_answer_length = 15;
  // Lets an empty answer win, for a model that was trained on questions without one.
  bool allow_no_answer = false;
  // The tokens that neighbouring windows over a long context share.
  std::optional<size_t> stride;
  Offsets offsets = Offsets::kCodePoints;
};

struct AnswerSpan {
  std::string answer;
  size_t start = 0;
  size_t end = 0;
  float score = 0;
};

struct FillMaskOptions {
  size_t top_k = 5;
};

struct ScoredToken {
  std::string token;
  int64_t id;
  float score;
};

struct FilledMasks {
  std::vector<std::vector<ScoredToken>> masks;  // For each mask in the text, best first.
  bool truncated = false;
};

}  // namespace ingot
