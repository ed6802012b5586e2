#include "text/description.h"

#include <absl/strings/str_split.h>
#include <simdjson.h>

#include <algorithm>
#include <map>

#include "text/characters.h"
#include "text/component.h"

namespace ingot {
namespace {

using Element = simdjson::dom::element;

Json JsonOf(Element element) { return ParseJson(simdjson::minify(element)); }

void Flatten(const Json& component, const char* members, Json& list) {
  constexpr size_t kMostSteps = 64;
  if (component.is_null()) return;
  if (list.size() == kMostSteps) throw DataError("there are more than {} {}", kMostSteps, members);
  if (TypeOf(component) != "Sequence") return list.push_back(component);
  for (const Json& member : Require<Json>(component, members)) Flatten(member, members, list);
}

void AddToken(std::string_view token, uint64_t id, TokenizerDescription& description) {
  constexpr uint64_t kMostTokens = 1 << 22;
  RequireShortToken(token);
  if (id >= kMostTokens) throw DataError("the id {} of the token {:?} is too large", id, token);
  description.vocabulary.push_back({token, static_cast<int32_t>(id)});
}

void ReadVocabulary(Element vocabulary, TokenizerDescription& description) {
  if (vocabulary.is_object()) {
    for (const auto [token, id] : simdjson::dom::object(vocabulary)) {
      AddToken(token, uint64_t{id}, description);
    }
    return;
  }
  for (const Element entry : simdjson::dom::array(vocabulary)) {
    AddToken(entry.at(0), description.scores.size(), description);
    description.scores.push_back(entry.at(1));
  }
}

void ReadMerges(Element merges, TokenizerDescription& description) {
  for (const Element merge : simdjson::dom::array(merges)) {
    if (merge.is_string()) {
      description.merges.push_back(
          absl::StrSplit(std::string_view(merge), absl::MaxSplits(' ', 1)));
    } else {
      description.merges.emplace_back(std::string_view(merge.at(0)), std::string_view(merge.at(1)));
    }
  }
}

void ReadModel(Element model, TokenizerDescription& description) {
  constexpr size_t kMostSettings = 100;
  Json settings = Json::object();
  for (const auto [key, value] : simdjson::dom::object(model)) {
    if (key == "vocab") {
      ReadVocabulary(value, description);
    } else if (key == "merges") {
      ReadMerges(value, description);
    } else if (settings.size() == kMostSettings) {
      throw DataError("the model has more than {} settings", kMostSettings);
    } else {
      settings[key] = JsonOf(value);
    }
  }
  // Early files do not say which model they hold.
  settings.emplace("type", model["merges"].is_array()                      ? "BPE"
                           : model["vocab"].is_array()                     ? "Unigram"
                           : settings.contains("max_input_chars_per_word") ? "WordPiece"
                                                                           : "WordLevel");
  description.settings["model"] = std::move(settings);
}

// The config gives a token as a string, or as an object with its flags.
Json TokenOf(const Json& token) { return token.is_string() ? Json{{"content", token}} : token; }

std::optional<int32_t> IdIn(const TokenizerDescription& description, std::string_view token) {
  const auto found = std::ranges::find(description.vocabulary, token, &Trie::Entry::key);
  return found == description.vocabulary.end() ? std::nullopt : std::optional(found->id);
}

std::string ContentOf(const Json& token) { return Require<std::string>(token, "content"); }

// Makes a token of the vocabulary special, unless it is added already.
void AddSpecial(Json token, TokenizerDescription& description) {
  if (std::ranges::count(description.added_tokens, ContentOf(token), ContentOf) > 0) return;
  if (const auto id = IdIn(description, ContentOf(token))) {
    token.update({{"id", *id}, {"special", true}});
    description.added_tokens.push_back(std::move(token));
  }
}

void ApplyTokens(const Json& config, TokenizerDescription& description) {
  Json& added = description.added_tokens;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < added.size(); ++i) places.emplace(ContentOf(added[i]), i);
  const Json listed = Find<Json>(config, "added_tokens_decoder").value_or(Json::object());
  for (const auto& [id, token] : listed.items()) {
    if (const auto [place, is_new] = places.emplace(ContentOf(token), added.size()); is_new) {
      added.emplace_back(token)["id"] = ParseJson(id);
    } else {
      added[place->second].update(token);
    }
  }
  for (const char* role : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                           "cls_token", "mask_token"}) {
    if (const auto token = Find<Json>(config, role)) AddSpecial(TokenOf(*token), description);
  }
}

void ApplyOptions(const Json& config, Json& settings) {
  const struct {
    const char *option, *stage, *type, *key;
  } overrides[] = {
      {"do_lower_case", "normalizer", "BertNormalizer", "lowercase"},
      {"strip_accents", "normalizer", "BertNormalizer", "strip_accents"},
      {"tokenize_chinese_chars", "normalizer", "BertNormalizer", "handle_chinese_chars"},
      {"add_prefix_space", "pre_tokenizer", "ByteLevel", "add_prefix_space"},
      {"add_prefix_space", "pre_tokenizer", "Metaspace", "add_prefix_space"},
      {"add_prefix_space", "post_processor", "RobertaProcessing", "add_prefix_space"},
      {"trim_offsets", "post_processor", "RobertaProcessing", "trim_offsets"},
  };
  for (const auto& [option, stage, type, key] : overrides) {
    for (Json& component : settings[stage]) {
      if (config.contains(option) && TypeOf(component) == type) component[key] = config[option];
    }
  }
}

}  // namespace

TokenizerDescription ReadTokenizerJson(std::string_view text) try {
  const auto document = std::make_shared<simdjson::dom::document>();
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Element root;
  simdjson::dom::parser parser;
  if (parser.parse_into_document(*document, text.data(), text.size()).get(root)) {
    throw DataError(
        "the JSON is cut off or damaged. An interrupted download or copy can cause this");
  }
  TokenizerDescription description{.owner = document};
  ReadModel(root["model"], description);
  const auto member = [&](const char* key) {
    return root[key].error() == simdjson::SUCCESS ? JsonOf(root[key]) : Json();
  };
  for (const auto& [stage, members] : {std::pair{"normalizer", "normalizers"},
                                       {"pre_tokenizer", "pretokenizers"},
                                       {"post_processor", "processors"},
                                       {"decoder", "decoders"}}) {
    Flatten(member(stage), members, description.settings[stage] = Json::array());
  }
  for (const Json& token : member("added_tokens")) description.added_tokens.push_back(token);
  return description;
} catch (const simdjson::simdjson_error& error) {
  throw DataError("this is not a tokenizer's JSON: {}", error.what());
}

TokenizerDescription ReadVocabTxt(std::string_view text, const Json& config) {
  if (!simdjson::validate_utf8(text)) throw DataError("the file is not valid UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.ends_with('\n')) text.remove_suffix(1);
  TokenizerDescription description;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    AddToken(line.substr(0, SkipWhitespaceBack(line, line.size())), description.vocabulary.size(),
             description);
  }
  const auto special = [&](const char* role, const char* usual) {
    const Json token = TokenOf(Find<Json>(config, role).value_or(usual));
    AddSpecial(token, description);
    return ContentOf(token);
  };
  const auto with_id = [&](const std::string& token) {
    const auto id = IdIn(description, token);
    if (!id) throw DataError("the token {:?} is missing", token);
    return Json::array({token, *id});
  };
  special("pad_token", "[PAD]");
  special("mask_token", "[MASK]");
  const bool is_mpnet =
      Find<std::string>(config, "tokenizer_class").value_or("").starts_with("MPNet");
  description.settings = {
      {"model", {{"type", "WordPiece"}, {"unk_token", special("unk_token", "[UNK]")}}},
      {"normalizer", Json::array({{{"type", "BertNormalizer"}}})},
      {"pre_tokenizer", Json::array({{{"type", "BertPreTokenizer"}}})},
      {"post_processor", Json::array({{{"type", is_mpnet ? "RobertaProcessing" : "BertProcessing"},
                                       {"cls", with_id(special("cls_token", "[CLS]"))},
                                       {"sep", with_id(special("sep_token", "[SEP]"))}}})},
      {"decoder", Json::array({{{"type", "WordPiece"}}})}};
  return description;
}

void ApplyConfig(const Json& config, TokenizerDescription& description) {
  const auto name = Find<std::string>(config, "tokenizer_class").value_or("");
  // These find words with a dictionary, which their files do not describe.
  if (name.starts_with("BertJapanese") || name.starts_with("RoFormer")) {
    throw Unsupported("tokenizer class", name);
  }
  ApplyTokens(config, description);
  // The generic classes run tokenizer.json as it is, and the others rebuild it from their options.
  if (name != "PreTrainedTokenizerFast" && name != "TokenizersBackend") {
    ApplyOptions(config, description.settings);
  }
  description.settings["cuts_left"] = Find<std::string>(config, "truncation_side") == "left";
  description.settings["splits_special"] = Find<bool>(config, "split_special_tokens") == true;
}

}  // namespace ingot
