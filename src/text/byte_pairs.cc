#include "text/characters.h"
#include "text/lineages.h"
#include "text/merges.h"
#include "text/word_model.h"

namespace ingot {
namespace {

// Starts from characters or bytes, and merges them.
class BytePairs : public WordModel {
 public:
  BytePairs(const Json& settings, const Vocabulary& vocabulary, const Container& container)
      : WordModel(vocabulary),
        merges_(container.Array<Merges::Merge>("merges")),
        lineages_(merges_, container),
        fuses_unknown_(Find<bool>(settings, "fuse_unk") == true),
        falls_back_to_bytes_(Find<bool>(settings, "byte_fallback") == true) {
    if (const auto token = Find<std::string>(settings, "unk_token")) {
      unknown_ = vocabulary.RequireId(*token);
    }
  }

 private:
  void Search(std::string_view word, std::vector<Piece>& pieces) const override {
    if (lineages_.Search(vocabulary_.trie(), word, pieces)) return;
    for (uint32_t start = 0, end = 0; start < word.size(); start = end) {
      end = start + (vocabulary_.is_byte_level() ? 1 : CharacterSize(word[start]));
      if (const auto id = vocabulary_.trie().Find({&word[start], end - start})) {
        pieces.push_back({*id, {start, end}});
      } else {
        AddUnknown(word, {start, end}, pieces);
      }
    }
    merges_.Apply(pieces);
  }

  void AddUnknown(std::string_view word, ByteRange range, std::vector<Piece>& pieces) const {
    if ((falls_back_to_bytes_ && AddBytes(word, range, pieces)) || !unknown_) return;
    if (fuses_unknown_ && !pieces.empty() && pieces.back().id == *unknown_) {
      pieces.back().range.end = range.end;
    } else {
      pieces.push_back({*unknown_, range});
    }
  }

  Merges merges_;
  Lineages lineages_;
  std::optional<int32_t> unknown_;  // Without one, an unknown character is skipped.
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
};

}  // namespace

void CompileBytePairs(const TokenizerDescription& description, const Vocabulary& vocabulary,
                      Container& container) {
  const Json& settings = description.settings.at("model");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!Find<std::string>(settings, key).value_or("").empty()) {
      throw DataError("BPE with a {:?} is not supported", key);
    }
  }
  if (Find<double>(settings, "dropout").value_or(0) != 0) {
    throw DataError("BPE with a \"dropout\" is not supported");
  }
  std::vector<Merges::Merge> list;
  list.reserve(description.merges.size());
  for (const auto& [left, right] : description.merges) {
    list.push_back({vocabulary.RequireId(left), vocabulary.RequireId(right),
                    static_cast<uint32_t>(list.size()),
                    vocabulary.RequireId(std::string(left) += right)});
  }
  std::vector<Merges::Merge> merges = Merges::Build(list);
  Lineages::Compile(list, Merges(merges), vocabulary, container);
  container.Keep("merges", std::move(merges));
}

std::unique_ptr<WordModel> OpenBytePairs(const Json& settings, const Vocabulary& vocabulary,
                                         const Container& container) {
  return std::make_unique<BytePairs>(settings, vocabulary, container);
}

}  // namespace ingot
