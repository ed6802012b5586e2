#include "text/characters.h"
#include "text/word_model.h"

namespace ingot {
namespace {

// Takes the longest token that fits, again and again. A word that this cannot finish is unknown.
class WordPiece : public WordModel {
 public:
  WordPiece(const Json& settings, const Vocabulary& vocabulary)
      : WordModel(vocabulary),
        prefix_(Find<std::string>(settings, "continuing_subword_prefix").value_or("##")),
        continuations_(vocabulary.trie().After(prefix_)),
        unknown_(vocabulary.RequireId(Require<std::string>(settings, "unk_token"))),
        longest_word_(Find<size_t>(settings, "max_input_chars_per_word").value_or(100)) {}

  bool ContinuesWord(std::string_view token) const override {
    return !prefix_.empty() && token.size() > prefix_.size() && token.starts_with(prefix_);
  }

 private:
  void Search(std::string_view word, std::vector<Piece>& pieces) const override {
    uint32_t at = 0;
    if (word.size() <= longest_word_ || CountCharacters(word) <= longest_word_) {
      for (const Trie* trie = &vocabulary_.trie(); at < word.size(); trie = &continuations_) {
        const auto [id, size] = trie->LongestPrefix(word.substr(at));
        if (size == 0) break;
        pieces.push_back({id, {at, at + size}});
        at += size;
      }
    }
    if (at < word.size()) pieces.assign(1, {unknown_, {0, static_cast<uint32_t>(word.size())}});
  }

  std::string prefix_;
  Trie continuations_;
  int32_t unknown_;
  size_t longest_word_;  // In characters.
};

}  // namespace

std::unique_ptr<WordModel> OpenWordPiece(const Json& settings, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(settings, vocabulary);
}

}  // namespace ingot
