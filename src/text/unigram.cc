#include <absl/container/fixed_array.h>

#include <algorithm>
#include <limits>

#include "text/characters.h"
#include "text/word_model.h"

namespace ingot {
namespace {

// Finds the tokens with the highest sum of scores, by Viterbi's algorithm.
class Unigram : public WordModel {
 public:
  Unigram(const Json& settings, const Vocabulary& vocabulary, const Container& container)
      : WordModel(vocabulary),
        scores_(container.Array<double>("unigram scores")),
        unknown_(Find<int32_t>(settings, "unk_id").value_or(Trie::kNone)),
        falls_back_to_bytes_(Find<bool>(settings, "byte_fallback") == true) {
    if (unknown_ != Trie::kNone && static_cast<size_t>(unknown_) >= vocabulary.size()) {
      throw DataError("the unknown token's id {} is not in the vocabulary", unknown_);
    }
  }

 private:
  // The best way to reach one position, by its last token.
  struct Path {
    double score = -std::numeric_limits<double>::infinity();
    int32_t id = Trie::kNone;
    uint32_t start = 0;
  };

  void Search(std::string_view word, std::vector<Piece>& pieces) const override {
    absl::FixedArray<Path, 256> best(word.size() + 1);
    best[0].score = 0;
    for (uint32_t start = 0; start < word.size();) {
      const auto character = static_cast<uint32_t>(CharacterSize(word[start]));
      const auto offer = [&, before = best[start].score](int32_t id, uint32_t size, double score) {
        Path& path = best[start + size];
        if (before + score > path.score) path = {before + score, id, start};
      };
      bool is_known = false;
      vocabulary_.trie().ForEachPrefix(word.substr(start), [&](Trie::Match match) {
        offer(match.id, match.size, scores_[match.id]);
        is_known = is_known || match.size == character;
      });
      if (!is_known) offer(unknown_, character, scores_.back());
      start += character;
    }
    for (auto end = static_cast<uint32_t>(word.size()); end > 0;) {
      Piece piece{best[end].id, {best[end].start, end}};
      if (piece.id == Trie::kNone) {
        throw DataError("the vocabulary has no token for {:?}, and none for the unknown",
                        word.substr(piece.range.start, end - piece.range.start));
      }
      // Unknown neighbours make one token.
      while (piece.id == unknown_ && piece.range.start > 0 &&
             best[piece.range.start].id == unknown_) {
        piece.range.start = best[piece.range.start].start;
      }
      Add(word, piece, pieces);
      end = piece.range.start;
    }
    std::ranges::reverse(pieces);
  }

  // `pieces` is in reverse order.
  void Add(std::string_view word, Piece piece, std::vector<Piece>& pieces) const {
    const auto before = std::ssize(pieces);
    const auto text = word.substr(piece.range.start, piece.range.end - piece.range.start);
    if (piece.id == unknown_ && falls_back_to_bytes_ && text != vocabulary_.TokenOf(unknown_) &&
        AddBytes(word, piece.range, pieces)) {
      std::reverse(pieces.begin() + before, pieces.end());
    } else {
      pieces.push_back(piece);
    }
  }

  std::span<const double> scores_;  // By id, and then that of an unknown character.
  int32_t unknown_;
  bool falls_back_to_bytes_;
};

}  // namespace

void CompileUnigram(const TokenizerDescription& description, Container& container) {
  constexpr double kUnknownPenalty = 10;
  std::vector<double> scores = description.scores;
  if (scores.size() != description.vocabulary.size()) throw DataError("the tokens have no scores");
  scores.push_back(std::ranges::min(scores) - kUnknownPenalty);
  container.Keep("unigram scores", std::move(scores));
}

std::unique_ptr<WordModel> OpenUnigram(const Json& settings, const Vocabulary& vocabulary,
                                       const Container& container) {
  return std::make_unique<Unigram>(settings, vocabulary, container);
}

}  // namespace ingot
