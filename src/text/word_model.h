#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/container.h"
#include "base/json.h"
#include "text/description.h"
#include "text/tokens.h"
#include "text/vocabulary.h"

namespace ingot {

struct Piece {
  int32_t id;
  ByteRange range;  // In its word.
};

// The "model" of tokenizer.json, which cuts one word into tokens.
class WordModel {
 public:
  // Adds the model's own tables, once the vocabulary has its.
  static void Compile(const TokenizerDescription& description, const Vocabulary& vocabulary,
                      Container& container);
  static std::unique_ptr<WordModel> Open(const Json& settings, const Vocabulary& vocabulary,
                                         const Container& container);
  virtual ~WordModel() = default;

  // Replaces `pieces` with those of a word that is not empty.
  void Split(std::string_view word, std::vector<Piece>& pieces) const {
    pieces.clear();
    if (!stands_alone_.empty()) {
      if (const auto id = vocabulary_.trie().Find(word); id && stands_alone_[*id] != 0) {
        return pieces.push_back({*id, {0, static_cast<uint32_t>(word.size())}});
      }
    }
    Search(word, pieces);
  }

  virtual bool ContinuesWord(std::string_view /*token*/) const { return false; }

 protected:
  explicit WordModel(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}
  virtual void Search(std::string_view word, std::vector<Piece>& pieces) const = 0;
  // Adds a byte token for each byte of `range`, if the vocabulary has them all.
  bool AddBytes(std::string_view word, ByteRange range, std::vector<Piece>& pieces) const;

  Vocabulary vocabulary_;

 private:
  // Whether the search, given a token's own text, finds that token. Most words are such a token,
  // and need only a look-up.
  std::span<const uint8_t> stands_alone_;
};

std::unique_ptr<WordModel> OpenWordPiece(const Json& settings, const Vocabulary& vocabulary);

void CompileBytePairs(const TokenizerDescription& description, const Vocabulary& vocabulary,
                      Container& container);
std::unique_ptr<WordModel> OpenBytePairs(const Json& settings, const Vocabulary& vocabulary,
                                         const Container& container);

void CompileUnigram(const TokenizerDescription& description, Container& container);
std::unique_ptr<WordModel> OpenUnigram(const Json& settings, const Vocabulary& vocabulary,
                                       const Container& container);

}  // namespace ingot
