#include "text/vocabulary.h"

#include <deque>

#include "base/error.h"
#include "text/byte_alphabet.h"

namespace ingot {

void Vocabulary::Compile(std::span<const Trie::Entry> tokens, bool is_byte_level,
                         Container& container) {
  if (tokens.empty()) throw DataError("the vocabulary is empty");
  std::vector<std::string_view> by_id;
  std::vector<Trie::Entry> keys;
  std::deque<std::string> translated;
  for (const auto& [token, id] : tokens) {
    by_id.resize(std::max<size_t>(by_id.size(), id + 1));
    by_id[id] = token;
    if (!is_byte_level) {
      keys.push_back({token, id});
    } else if (auto bytes = BytesOfToken(token)) {
      keys.push_back({translated.emplace_back(*std::move(bytes)), id});
    }
  }
  std::string spellings;
  std::vector<uint32_t> starts = {0};
  for (const std::string_view token : by_id) starts.push_back((spellings += token).size());
  container.Keep("vocabulary trie", Trie::Build(std::move(keys)));
  container.Keep("vocabulary spellings", std::move(spellings));
  container.Keep("vocabulary starts", std::move(starts));
}

Vocabulary::Vocabulary(const Container& container, bool is_byte_level)
    : trie_(container.Array<Trie::Unit>("vocabulary trie")),
      spellings_(container.Text("vocabulary spellings")),
      starts_(container.Array<uint32_t>("vocabulary starts")),
      is_byte_level_(is_byte_level) {}

std::optional<int32_t> Vocabulary::IdOf(std::string_view token) const {
  if (!is_byte_level_) return trie_.Find(token);
  const auto bytes = BytesOfToken(token);
  return bytes ? trie_.Find(*bytes) : std::nullopt;
}

int32_t Vocabulary::RequireId(std::string_view token) const {
  const auto id = IdOf(token);
  if (!id) throw DataError("the token {:?} is not in the vocabulary", token);
  return *id;
}

std::optional<int32_t> Vocabulary::IdOfByte(char byte) const {
  return IdOf(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte)));
}

std::string_view Vocabulary::TokenOf(int32_t id) const {
  if (static_cast<size_t>(id) >= size()) return "";
  return spellings_.substr(starts_[id], starts_[id + 1] - starts_[id]);
}

}  // namespace ingot
