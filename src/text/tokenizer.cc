#include "text/tokenizer.h"

#include <algorithm>

#include "base/file.h"
#include "text/decoder.h"
#include "text/pipeline.h"

namespace ingot {
namespace {

// How many tokens each of two sequences keeps when the longer is cut first.
std::pair<size_t, size_t> ShareRoom(size_t first, size_t second, size_t room) {
  const size_t shorter = std::min({first, second, room / 2});
  return first > second ? std::pair(room - shorter, shorter) : std::pair(shorter, room - shorter);
}

std::span<const int32_t> Cut(std::span<const int32_t> ids, size_t most_tokens, bool cuts_left) {
  const size_t kept = std::min(ids.size(), most_tokens);
  return cuts_left ? ids.last(kept) : ids.first(kept);
}

}  // namespace

void Tokenizer::Compile(const TokenizerFiles& files, Container& container) {
  const auto& path = files.tokenizer_json ? files.tokenizer_json : files.vocab_txt;
  if (!path) throw DataError("the model has neither a tokenizer.json nor a vocab.txt");
  const auto file = MappedFile::OpenModelFile(*path);
  At(path->string(), [&] {
    try {
      TokenizerDescription description = files.tokenizer_json
                                             ? ReadTokenizerJson(file->text())
                                             : ReadVocabTxt(file->text(), files.config);
      ApplyConfig(files.config, description);
      Pipeline::Compile(std::move(description), container);
    } catch (const Json::exception& error) {
      throw DataError("this does not describe a tokenizer: {}", error.what());
    }
  });
}

Tokenizer::Tokenizer(const Container& container)
    : pipeline_(std::make_unique<Pipeline>(container)) {}
Tokenizer::~Tokenizer() = default;

Tokens Tokenizer::Split(std::string_view text, const SplitOptions& options) const {
  return pipeline_->Split(text, options);
}

Encoding Tokenizer::Wrap(std::span<const int32_t> first,
                         std::optional<std::span<const int32_t>> second) const {
  return pipeline_->post_processor.Wrap(first, second);
}

size_t Tokenizer::SpecialCount(bool pair) const {
  return pipeline_->post_processor.SpecialCount(pair);
}

size_t Tokenizer::Room(size_t most_tokens, bool pair) const {
  if (most_tokens < SpecialCount(pair)) {
    throw DataError("a limit of {} tokens has no room for the {} special ones", most_tokens,
                    SpecialCount(pair));
  }
  return std::min<size_t>(most_tokens - SpecialCount(pair), UINT32_MAX);
}

std::vector<int32_t> Tokenizer::IdsToCut(std::string_view text, size_t most_tokens,
                                         bool cuts_left) const {
  return Split(text, {.most_tokens = cuts_left ? SIZE_MAX : most_tokens + 1}).ids;
}

bool Tokenizer::CutsLeft(std::optional<Side> side) const {
  return side ? side == Side::kLeft : pipeline_->cuts_left;
}

Encoding Tokenizer::Encode(std::string_view text, size_t most_tokens,
                           std::optional<Side> side) const {
  const bool left = CutsLeft(side);
  const size_t room = Room(most_tokens, false);
  const std::vector<int32_t> ids = IdsToCut(text, room, left);
  Encoding encoding = Wrap(Cut(ids, room, left));
  encoding.truncated = ids.size() > room;
  return encoding;
}

Encoding Tokenizer::EncodePair(std::string_view first, std::string_view second, size_t most_tokens,
                               Truncate truncate, std::optional<Side> side) const {
  const bool left = CutsLeft(side);
  const size_t room = Room(most_tokens, true);
  std::vector<int32_t> a;
  std::vector<int32_t> b;
  // The longer sequence gets the odd token, so two long ones are read until one of them ends.
  const bool needs_longer = truncate == Truncate::kLongestFirst && room % 2 == 1;
  for (size_t read = room;; read *= 4) {
    a = IdsToCut(first, read, left);
    b = IdsToCut(second, read, left);
    if (!needs_longer || std::min(a.size(), b.size()) <= read) break;
  }
  if (a.size() + b.size() <= room) return Wrap(a, b);

  auto [keep_a, keep_b] = ShareRoom(a.size(), b.size(), room);
  if (truncate == Truncate::kOnlyFirst) {
    if (b.size() >= room) {
      throw DataError("the second text leaves no room for the other within the limit of {} tokens",
                      most_tokens);
    }
    keep_a = room - b.size();
    keep_b = b.size();
  }
  Encoding encoding = Wrap(Cut(a, keep_a, left), Cut(b, keep_b, left));
  encoding.truncated = true;
  return encoding;
}

std::optional<int32_t> Tokenizer::IdOf(std::string_view token) const {
  const auto added = pipeline_->added_tokens.IdOf(token);
  return added ? added : pipeline_->vocabulary.IdOf(token);
}

std::string_view Tokenizer::TokenOf(int32_t id) const {
  return pipeline_->added_tokens.ContentOf(id).value_or(pipeline_->vocabulary.TokenOf(id));
}

bool Tokenizer::HasToken(int64_t id) const {
  return id >= 0 && id <= INT32_MAX && !TokenOf(static_cast<int32_t>(id)).empty();
}

bool Tokenizer::IsSpecial(int32_t id) const { return pipeline_->added_tokens.IsSpecial(id); }

std::string Tokenizer::Decode(int32_t id) const {
  return DecodeTokens(pipeline_->settings["decoder"], {std::string(TokenOf(id))});
}

std::string Tokenizer::Decode(std::span<const int64_t> ids, bool skips_special) const {
  std::vector<std::string> tokens;
  for (const int64_t wide : ids) {
    if (!HasToken(wide)) throw DataError("the vocabulary has no id {}", wide);
    const auto id = static_cast<int32_t>(wide);
    if (!skips_special || !IsSpecial(id)) tokens.emplace_back(TokenOf(id));
  }
  return DecodeTokens(pipeline_->settings["decoder"], std::move(tokens));
}

size_t Tokenizer::DoubtfulWords() const { return pipeline_->DoubtfulWords(); }

bool Tokenizer::ContinuesWord(int32_t id) const {
  return pipeline_->model->ContinuesWord(pipeline_->vocabulary.TokenOf(id));
}

}  // namespace ingot
