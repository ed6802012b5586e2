#include "text/tokenizer.h"

#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/json.h"
#include "text/string_table.h"

namespace ingot {
namespace {

void RequireType(const Json& component, std::string_view role, std::string_view expected) {
  const auto type = Find<std::string>(component, "type").value_or("none");
  if (type != expected) throw DataError("the {} {:?} is not supported", role, type);
}

bool IsChinese(int32_t c) {
  return (c >= 0x4E00 && c <= 0x9FFF) || (c >= 0x3400 && c <= 0x4DBF) ||
         (c >= 0x20000 && c <= 0x2A6DF) || (c >= 0x2A700 && c <= 0x2B81F) ||
         (c >= 0x2B920 && c <= 0x2CEAF) || (c >= 0xF900 && c <= 0xFAFF) ||
         (c >= 0x2F800 && c <= 0x2FA1F);
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(const Container& container) : vocabulary(container, "vocabulary") {
    const Json settings = Json::from_cbor(container.Text("tokenizer"));
    const Json& normalizer = settings.at("normalizer");
    lowercase = Require<bool>(normalizer, "lowercase");
    strip_accents = Find<bool>(normalizer, "strip_accents").value_or(lowercase);
    split_chinese = Require<bool>(normalizer, "handle_chinese_chars");
    unknown = settings.at("unknown");
    settings.at("before").get_to(before);
    settings.at("after").get_to(after);
    settings.at("added").get_to(added);
  }

  void AddWord(std::string& word, std::vector<int64_t>& ids) const {
    const size_t first = ids.size();
    std::string piece;
    const auto is_start = [](char c) { return (c & 0xC0) != 0x80; };
    bool known = std::ranges::count_if(word, is_start) <= 100;
    for (size_t start = 0; known && start < word.size();) {
      piece.assign(start > 0 ? "##" : "").append(word, start);
      const size_t prefix = start > 0 ? 2 : 0;
      std::optional<int32_t> id;
      while (piece.size() > prefix && !(id = vocabulary.Find(piece))) piece.pop_back();
      known = id.has_value();
      if (known) ids.push_back(*id);
      start += piece.size() - prefix;
    }
    if (!known) {
      ids.resize(first);
      ids.push_back(unknown);
    }
    word.clear();
  }

  void AddText(std::string_view text, std::vector<int64_t>& ids) const {
    std::string word;
    for (size_t at = 0; at < text.size();) {
      int32_t c = 0;
      at += utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[at]), text.size() - at, &c);
      const auto category = utf8proc_category(c);
      if (c == '\t' || c == '\n' || c == '\r' ||
          (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
        AddWord(word, ids);
        continue;
      }
      if (c == 0xFFFD || category >= UTF8PROC_CATEGORY_CC) continue;
      std::array<int32_t, 8> parts{c};
      const auto count =
          strip_accents && c > 127
              ? utf8proc_decompose_char(c, parts.data(), 8, UTF8PROC_DECOMPOSE, nullptr)
              : 1;
      for (const int32_t part : std::span(parts).first(count)) {
        const auto kind = utf8proc_category(part);
        if (strip_accents && kind == UTF8PROC_CATEGORY_MN) continue;
        const bool alone = (split_chinese && IsChinese(c)) ||
                           (part < 128 && std::ispunct(part) != 0) ||
                           (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO);
        if (alone) AddWord(word, ids);
        std::array<uint8_t, 4> bytes{};
        word.append(bytes.begin(),
                    bytes.begin() + utf8proc_encode_char(lowercase ? utf8proc_tolower(part) : part,
                                                         bytes.data()));
        if (alone) AddWord(word, ids);
      }
    }
    AddWord(word, ids);
  }

  StringTable vocabulary;
  bool lowercase;
  bool strip_accents;
  bool split_chinese;
  int64_t unknown;
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  std::vector<StringTable::Entry> added;
};

void Tokenizer::Compile(const TokenizerFiles& files, Container& container) {
  const std::filesystem::path& tokenizer_json = files.tokenizer_json.value();
  const auto file = MappedFile::OpenModelFile(tokenizer_json);
  At(tokenizer_json.string(), [&] {
    const auto json = nlohmann::json::parse(file->text(), nullptr, false);
    if (json.is_discarded()) throw DataError("the JSON is cut off or damaged");
    RequireType(json.at("normalizer"), "normalizer", "BertNormalizer");
    RequireType(json.at("pre_tokenizer"), "pre-tokenizer", "BertPreTokenizer");
    RequireType(json.at("post_processor"), "post-processor", "TemplateProcessing");
    const auto& vocabulary = json.at("model").at("vocab");
    std::vector<StringTable::Entry> entries;
    for (const auto& [text, id] : vocabulary.items()) entries.emplace_back(text, id);
    StringTable::Build(entries, "vocabulary", container);
    Json settings{{"normalizer", json.at("normalizer")},
                  {"unknown", vocabulary.at(json.at("model").at("unk_token"))},
                  {"before", Json::array()},
                  {"after", Json::array()},
                  {"added", Json::array()}};
    const char* side = "before";
    for (const auto& piece : json.at("post_processor").at("single")) {
      if (piece.contains("Sequence"))
        side = "after";
      else
        settings[side].push_back(vocabulary.at(piece.at("SpecialToken").at("id")).get<int>());
    }
    for (const auto& token : json.at("added_tokens"))
      settings["added"].push_back(Json::array({token.at("content"), token.at("id")}));
    container.Keep("tokenizer", Json::to_cbor(settings));
  });
}

Tokenizer::Tokenizer(const Container& container) : parts_(std::make_unique<Parts>(container)) {}
Tokenizer::~Tokenizer() = default;

Encoding Tokenizer::Encode(std::string_view text, size_t most_tokens) const {
  if (!simdjson::validate_utf8(text)) throw DataError("the text is not valid UTF-8");
  Encoding encoding{parts_->before};
  while (!text.empty()) {
    size_t nearest = text.size();
    const StringTable::Entry* token = nullptr;
    for (const auto& candidate : parts_->added) {
      if (const size_t at = text.find(candidate.first); at < nearest)
        std::tie(nearest, token) = std::pair(at, &candidate);
    }
    parts_->AddText(text.substr(0, nearest), encoding.ids);
    if (token == nullptr) break;
    encoding.ids.push_back(token->second);
    text.remove_prefix(nearest + token->first.size());
  }
  encoding.truncated = encoding.ids.size() + parts_->after.size() > most_tokens;
  if (encoding.truncated) encoding.ids.resize(most_tokens - parts_->after.size());
  encoding.ids.insert(encoding.ids.end(), parts_->after.begin(), parts_->after.end());
  encoding.type_ids.resize(encoding.ids.size());
  return encoding;
}

}  // namespace ingot
