#include "json_mutator.h"

#include <array>

#include "base/environment.h"

namespace ingot::fuzz {
namespace {

std::string Word(Chance& chance) {
  static const std::vector<std::string> kWords = [] {
    std::vector<std::string> words{"", " "};
    std::ifstream file(Variable("FUZZ_WORDS").value_or(""));
    for (std::string word; std::getline(file, word);) words.push_back(word);
    return words;
  }();
  return chance.Pick(kWords);
}

std::string Text(const std::string& old, Chance& chance) {
  constexpr std::array kOdd{"", "../outside", "/", "é", "\u0301", "\U0001F642", "  ", "\n", "{}"};
  if (chance.OneIn(3)) return MutatedBytes(old);
  if (chance.OneIn(2)) return Word(chance);
  const std::string odd = chance.Pick(kOdd);
  return chance.Pick(std::array{odd, odd + old, old + odd, odd + "/" + old, old + old});
}

Json Anything(Chance& chance) {
  const int64_t number = chance.Integer(1);
  return chance.Pick(std::array<Json, 11>{nullptr, true, false, number, number, UINT64_MAX,
                                          chance.Real(1), Text("", chance), Word(chance),
                                          Json::array({number}), Json::object()});
}

// Keeps a sample of the members that it is shown, and gives one back.
std::pair<std::string, Json> Traded(const std::string& key, const Json& value, Chance& chance) {
  constexpr size_t kMostKept = 4096;
  static std::vector<std::pair<std::string, Json>> kept;
  (kept.size() < kMostKept ? kept.emplace_back() : chance.Pick(kept)) = {key, value};
  const size_t start = chance.Below(kept.size());
  for (size_t i = 0; i < kept.size() && !chance.OneIn(kMostKept); ++i) {
    if (const auto& member = kept[(start + i) % kept.size()]; member.first == key) return member;
  }
  return kept[start];
}

void MutateMembers(Json& value, Chance& chance) {
  const auto any = [&] {
    return std::next(value.begin(), static_cast<ptrdiff_t>(chance.Below(value.size())));
  };
  if (!value.empty() && chance.OneIn(3)) {
    value.erase(any());
  } else if (value.is_object()) {
    const auto [key, other] = Traded(Word(chance), Anything(chance), chance);
    value[chance.OneIn(2) ? key : Word(chance)] = chance.OneIn(2) ? other : Anything(chance);
  } else if (value.empty() || chance.OneIn(4)) {
    value.push_back(Anything(chance));
  } else if (chance.OneIn(3)) {
    any()->swap(*any());
  } else {
    const Json copy = *any();
    value.insert(any(), copy);
  }
}

}  // namespace

void Mutate(Json& document, Chance& chance) {
  Json* value = &document;
  std::string key;
  while (value->is_structured() && !value->empty() && !chance.OneIn(value == &document ? 8 : 5)) {
    const auto member =
        std::next(value->begin(), static_cast<ptrdiff_t>(chance.Below(value->size())));
    key = value->is_object() ? member.key() : key + "[]";
    value = &*member;
  }
  if (chance.OneIn(5)) {
    *value = Traded(key, *value, chance).second;
  } else if (chance.OneIn(8)) {
    *value = chance.OneIn(4) ? Json::array({*value}) : Anything(chance);
  } else if (value->is_structured()) {
    MutateMembers(*value, chance);
  } else if (value->is_string()) {
    *value = Text(*value, chance);
  } else if (value->is_number_integer()) {
    *value = chance.Integer(*value);
  } else if (value->is_number()) {
    *value = chance.Real(*value);
  } else {
    *value = value->is_boolean() ? Json(*value == false) : Anything(chance);
  }
}

std::string MutatedJson(std::string_view text, Chance& chance) {
  Json document;
  if (chance.OneIn(20) || !Try([&] { document = ParseJson(text); })) return MutatedBytes(text);
  Mutate(document, chance);
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot::fuzz
