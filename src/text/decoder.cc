#include "text/decoder.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "text/byte_alphabet.h"
#include "text/component.h"

namespace ingot {
namespace {

std::string Repaired(const std::string& bytes) {
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string Strip(const Json& decoder, std::string_view token) {
  const auto content = Require<std::string>(decoder, "content");
  for (auto n = Require<int>(decoder, "start"); n > 0 && token.starts_with(content); --n) {
    token.remove_prefix(content.size());
  }
  for (auto n = Require<int>(decoder, "stop"); n > 0 && token.ends_with(content); --n) {
    token.remove_suffix(content.size());
  }
  return std::string(token);
}

std::string Apply(const Json& decoder, const std::string& token) {
  const std::string type = TypeOf(decoder);
  // These only act between tokens.
  if (type == "WordPiece" || type == "Fuse") return token;
  if (type == "ByteLevel") return Repaired(BytesOfToken(token).value_or(token));
  if (type == "Strip") return Strip(decoder, token);
  if (type == "Metaspace") {
    return absl::StrReplaceAll(token, {{Require<std::string>(decoder, "replacement"),
                                        PrependSchemeOf(decoder) == "never" ? " " : ""}});
  }
  if (type == "Replace") {
    const auto pattern = Require<std::string>(Require<Json>(decoder, "pattern"), "String");
    return absl::StrReplaceAll(token, {{pattern, Require<std::string>(decoder, "content")}});
  }
  if (type != "ByteFallback") throw Unsupported("decoder", type);
  std::string byte;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       absl::HexStringToBytes(token.substr(3, 2), &byte);
  return is_byte ? Repaired(byte) : token;
}

}  // namespace

std::string DecodeToken(const Json& decoders, std::string token) {
  for (const Json& decoder : decoders) token = Apply(decoder, token);
  return token;
}

}  // namespace ingot
