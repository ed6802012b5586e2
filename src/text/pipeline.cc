#include "text/pipeline.h"

#include <simdjson.h>

#include "base/packed_json.h"
#include "text/characters.h"

namespace ingot {
namespace {

// One pass over a text. Once it has enough tokens, it only counts the words that follow.
class Pass {
 public:
  Pass(const Pipeline& pipeline, std::string_view text, const SplitOptions& options)
      : pipeline_(pipeline),
        text_(text),
        options_(options),
        skips_special_(options.special_tokens_are_text || pipeline.splits_special) {
    tokens_.ids.reserve(std::min(text.size() / 4 + 4, options.most_tokens));
    std::vector<AddedTokens::Stretch> stretches;
    pipeline.added_tokens.Split(text, AddedTokens::Stage::kOriginal, skips_special_, stretches);
    for (const auto& [range, id] : stretches) {
      if (id) {
        AddWhole(*id, Slice(text, range), range);
      } else {
        AddOriginal(range);
      }
    }
  }

  size_t spare_words() const { return spare_words_; }

  Tokens Finish() && {
    if (tokens_.ids.size() > options_.most_tokens) {
      tokens_.ids.resize(options_.most_tokens);
      tokens_.offsets.resize(options_.offsets ? options_.most_tokens : 0);
      tokens_.words.resize(tokens_.offsets.size());
    }
    return std::move(tokens_);
  }

 private:
  void AddOriginal(ByteRange range) {
    const bool tracks_origins = options_.offsets || pipeline_.pre_tokenizer.needs_origins();
    normalized_.Assign(text_, range, tracks_origins);
    pipeline_.normalizer.Apply(normalized_);
    pipeline_.added_tokens.Split(normalized_.bytes, AddedTokens::Stage::kNormalized, skips_special_,
                                 stretches_);
    for (const auto& [part, id] : stretches_) {
      if (id) {
        AddWhole(*id, Slice(normalized_.bytes, part),
                 tracks_origins ? normalized_.OriginOf(part) : part);
      } else if (stretches_.size() == 1) {
        AddWords(normalized_);
      } else {
        AlignedText copy = normalized_.Part(part);
        AddWords(copy);
      }
    }
  }

  void AddWords(AlignedText& text) {
    words_.assign(1, {0, static_cast<uint32_t>(text.bytes.size())});
    pipeline_.pre_tokenizer.Apply(text, words_);
    for (const ByteRange word : words_) {
      if (!StartWord()) continue;
      pipeline_.model->Split(Slice(text.bytes, word), pieces_);
      for (const Piece& piece : pieces_) {
        tokens_.ids.push_back(piece.id);
        if (!options_.offsets) continue;
        const ByteRange range{word.start + piece.range.start, word.start + piece.range.end};
        AddOffset(text.OriginOf(range), Slice(text.bytes, range), false);
      }
    }
  }

  void AddWhole(int32_t id, std::string_view token, ByteRange origin) {
    if (!StartWord()) return;
    tokens_.ids.push_back(id);
    if (options_.offsets) AddOffset(origin, token, true);
  }

  bool StartWord() {
    ++word_;
    const bool is_needed = tokens_.ids.size() < options_.most_tokens;
    if (!is_needed) ++spare_words_;
    return is_needed;
  }

  void AddOffset(ByteRange offset, std::string_view token, bool is_added) {
    if (pipeline_.post_processor.trims_offsets()) {
      // In a model's token only a plain space counts, and its bytes need not be whole characters.
      const size_t start = is_added ? SkipWhitespace(token, 0) : token.find_first_not_of(' ');
      const size_t end =
          is_added ? SkipWhitespaceBack(token, token.size()) : token.find_last_not_of(' ') + 1;
      offset = pipeline_.post_processor.Trim(text_, offset, CountCharacters(token.substr(0, start)),
                                             CountCharacters(token.substr(end)),
                                             tokens_.offsets.empty());
    }
    tokens_.offsets.push_back(offset);
    tokens_.words.push_back(word_);
  }

  const Pipeline& pipeline_;
  std::string_view text_;
  const SplitOptions& options_;
  bool skips_special_;
  Tokens tokens_;
  int32_t word_ = -1;
  size_t spare_words_ = 0;

  AlignedText normalized_;
  std::vector<AddedTokens::Stretch> stretches_;
  PreTokenizer::Words words_;
  std::vector<Piece> pieces_;
};

size_t CharacterStartFrom(std::string_view text, size_t at) {
  while (at < text.size() && !StartsCharacter(text[at])) ++at;
  return std::min(at, text.size());
}

}  // namespace

void Pipeline::Compile(TokenizerDescription description, Container& container) {
  Json& settings = description.settings;
  Normalizer::Compile(settings["normalizer"], container);
  const Normalizer normalizer(settings["normalizer"], container);
  const bool is_byte_level = PreTokenizer(settings["pre_tokenizer"]).is_byte_level();
  Vocabulary::Compile(description.vocabulary, is_byte_level, container);
  const Vocabulary vocabulary(container, is_byte_level);
  WordModel::Compile(description, vocabulary, container);
  AddedTokens::Compile(description.added_tokens, normalizer, vocabulary, container);
  container.Keep("tokenizer", PackJson(settings));
  // Whatever is wrong should be refused now, while the error can name the file.
  const Pipeline checked(container);
}

Pipeline::Pipeline(const Container& container)
    : settings(UnpackJson(container.Text("tokenizer"))),
      normalizer(settings["normalizer"], container),
      pre_tokenizer(settings["pre_tokenizer"]),
      vocabulary(container, pre_tokenizer.is_byte_level()),
      model(WordModel::Open(settings["model"], vocabulary, container)),
      added_tokens(container),
      post_processor(settings["post_processor"]),
      splits_special(settings["splits_special"]),
      cuts_left(settings["cuts_left"]) {}

Tokens Pipeline::Split(std::string_view text, const SplitOptions& options) const {
  constexpr size_t kLongestText = size_t{1} << 30;
  if (text.size() > kLongestText) throw DataError("the text is longer than 1 GiB");
  if (!simdjson::validate_utf8(text)) throw DataError("the text is not valid UTF-8");

  // When few tokens are wanted, the start of the text may do, if they lie before its doubtful
  // words.
  constexpr size_t kBytesPerToken = 7;
  const size_t doubtful_words = DoubtfulWords();
  for (size_t size = (std::min(options.most_tokens, text.size()) + doubtful_words) * kBytesPerToken;
       size < text.size(); size *= 4) {
    // An added token may take all the whitespace before it, so the doubtful part starts past that.
    const size_t safe = SkipWhitespace(text, CharacterStartFrom(text, size));
    const size_t cut = CharacterStartFrom(text, safe + 1 + added_tokens.longest());
    Pass pass(*this, text.substr(0, cut), options);
    if (cut == text.size() || pass.spare_words() > doubtful_words) return std::move(pass).Finish();
  }
  return Pass(*this, text, options).Finish();
}

}  // namespace ingot
