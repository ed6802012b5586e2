#include "text/word_model.h"

#include "text/byte_alphabet.h"
#include "text/component.h"

namespace ingot {

void WordModel::Compile(const TokenizerDescription& description, const Vocabulary& vocabulary,
                        Container& container) {
  const Json& settings = description.settings.at("model");
  const std::string type = TypeOf(settings);
  if (type == "BPE") {
    CompileBytePairs(description, vocabulary, container);
  } else if (vocabulary.is_byte_level()) {
    throw DataError("the model {:?} is not supported after ByteLevel", type);
  } else if (type == "Unigram") {
    CompileUnigram(description, container);
  }
  container.Keep("stands alone", std::vector<uint8_t>());
  const auto model = Open(settings, vocabulary, container);
  if (type == "WordPiece") return;  // Its search is that look-up already.

  std::vector<uint8_t> stands_alone(vocabulary.size(), 1);
  std::vector<Piece> pieces;
  if (Find<bool>(settings, "ignore_merges") != true) {
    for (const auto& [token, id] : description.vocabulary) {
      const std::string word =
          vocabulary.is_byte_level() ? BytesOfToken(token).value_or("") : std::string(token);
      if (word.empty()) continue;
      model->Split(word, pieces);
      stands_alone[id] = pieces.size() == 1 && pieces[0].id == id ? 1 : 0;
    }
  }
  container.Keep("stands alone", std::move(stands_alone));
}

std::unique_ptr<WordModel> WordModel::Open(const Json& settings, const Vocabulary& vocabulary,
                                           const Container& container) {
  const std::string type = TypeOf(settings);
  auto model = type == "WordPiece" ? OpenWordPiece(settings, vocabulary)
               : type == "BPE"     ? OpenBytePairs(settings, vocabulary, container)
               : type == "Unigram" ? OpenUnigram(settings, vocabulary, container)
                                   : throw Unsupported("model", type);
  model->stands_alone_ = container.Array<uint8_t>("stands alone");
  return model;
}

bool WordModel::AddBytes(std::string_view word, ByteRange range, std::vector<Piece>& pieces) const {
  const size_t before = pieces.size();
  for (uint32_t at = range.start; at < range.end; ++at) {
    const auto id = vocabulary_.IdOfByte(word[at]);
    if (!id) {
      pieces.resize(before);
      return false;
    }
    pieces.push_back({*id, range});
  }
  return true;
}

}  // namespace ingot
