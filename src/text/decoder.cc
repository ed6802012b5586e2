#include "text/decoder.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "base/json_text.h"
#include "text/byte_alphabet.h"
#include "text/component.h"

namespace ingot {
namespace {

std::string Replaced(const std::string& token, std::string_view pattern, std::string_view content) {
  // Otherwise each of several could multiply a text's length.
  if (content.size() > pattern.size())
    throw DataError("a decoder that replaces {:?} by something longer is not supported", pattern);
  return absl::StrReplaceAll(token, {{pattern, content}});
}

std::string Strip(const Json& decoder, std::string_view token) {
  const auto content = Require<std::string>(decoder, "content");
  if (content.empty()) throw Unsupported("content of Strip", content);
  for (auto n = Require<int>(decoder, "start"); n > 0 && token.starts_with(content); --n) {
    token.remove_prefix(content.size());
  }
  for (auto n = Require<int>(decoder, "stop"); n > 0 && token.ends_with(content); --n) {
    token.remove_suffix(content.size());
  }
  return std::string(token);
}

std::string JoinPiece(const Json& decoder, const std::string& token) {
  const auto prefix = Find<std::string>(decoder, "prefix").value_or("##");
  std::string text = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
  if (!Find<bool>(decoder, "cleanup").value_or(true)) return text;
  for (const std::string ending : {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"}) {
    absl::StrReplaceAll({{" " + ending, ending}}, &text);
  }
  return text;
}

// Each run of tokens such as "<0xE2>" becomes the text that its bytes spell.
std::vector<std::string> JoinBytes(const std::vector<std::string>& tokens) {
  std::vector<std::string> joined;
  bool follows_byte = false;
  for (const std::string& token : tokens) {
    std::string byte;
    const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                         absl::HexStringToBytes(token.substr(3, 2), &byte);
    if (!is_byte || !follows_byte) joined.emplace_back();
    joined.back() += is_byte ? byte : token;
    follows_byte = is_byte;
  }
  for (std::string& token : joined) token = ValidUtf8(token);
  return joined;
}

std::string ApplyToOne(const Json& decoder, const std::string& type, const std::string& token,
                       bool is_first) {
  if (type == "WordPiece") return is_first ? token : JoinPiece(decoder, token);
  if (type == "ByteLevel") return BytesOfToken(token).value_or(token);
  if (type == "Strip") return Strip(decoder, token);
  if (type == "Metaspace") {
    const bool was_prepended = is_first && PrependSchemeOf(decoder) != "never";
    return Replaced(token, Require<std::string>(decoder, "replacement"), was_prepended ? "" : " ");
  }
  if (type != "Replace") throw Unsupported("decoder", type);
  const auto pattern = Require<std::string>(Require<Json>(decoder, "pattern"), "String");
  return Replaced(token, pattern, Require<std::string>(decoder, "content"));
}

std::vector<std::string> Apply(const Json& decoder, std::vector<std::string> tokens) {
  const std::string type = TypeOf(decoder);
  if (type == "Fuse") return {absl::StrJoin(tokens, "")};
  if (type == "ByteFallback") return JoinBytes(tokens);
  for (size_t i = 0; i < tokens.size(); ++i) {
    tokens[i] = ApplyToOne(decoder, type, tokens[i], i == 0);
  }
  if (type == "ByteLevel") return {ValidUtf8(absl::StrJoin(tokens, ""))};
  return tokens;
}

}  // namespace

std::string DecodeTokens(const Json& decoders, std::vector<std::string> tokens) {
  for (const Json& decoder : decoders) tokens = Apply(decoder, std::move(tokens));
  return absl::StrJoin(tokens, decoders.empty() ? " " : "");
}

}  // namespace ingot
