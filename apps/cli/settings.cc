#include "settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"

namespace ingot::cli {

Settings::Settings(std::string option, const std::vector<std::string>& arguments)
    : option_(std::move(option)) {
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == argument.npos)
      throw UsageError("{} needs NAME=VALUE, not {:?}", option_, argument);
    values_[argument.substr(0, equals)].push_back(argument.substr(equals + 1));
  }
}

const std::string* Settings::Single(const std::string& key) {
  known_.push_back(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return nullptr;
  if (found->second.size() > 1) throw UsageError("{} {} is given more than once", option_, key);
  return found->second.data();
}

void Settings::Take(const std::string& key, std::string& value) {
  if (const std::string* text = Single(key)) value = *text;
}

void Settings::Take(const std::string& key, bool& value) {
  if (const std::string* text = Single(key); text != nullptr && !absl::SimpleAtob(*text, &value)) {
    throw UsageError("{} {} must be true or false, not {:?}", option_, key, *text);
  }
}

void Settings::Take(const std::string& key, size_t& value) {
  if (const std::string* text = Single(key); text != nullptr && !absl::SimpleAtoi(*text, &value)) {
    throw UsageError("{} {} must be a whole number, not {:?}", option_, key, *text);
  }
}

void Settings::Take(const std::string& key, std::vector<std::string>& value) {
  known_.push_back(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return;
  value = found->second;
  if (value.size() > 1) return;
  const std::string text = std::exchange(value, {})[0];
  if (text.starts_with('[')) {
    const Json items = Json::parse(text, nullptr, false);
    if (!items.is_array() || !std::ranges::all_of(items, &Json::is_string)) {
      throw UsageError("{} {} starts with \"[\" but is not a JSON array of strings", option_, key);
    }
    items.get_to(value);
    return;
  }
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    value.emplace_back(absl::StripAsciiWhitespace(item));
  }
}

void Settings::RefuseOthers(const std::string& task) const {
  for (const auto& [key, values] : values_) {
    if (std::ranges::find(known_, key) != known_.end()) continue;
    throw UsageError("{} has no {} {:?}. It takes {}", task, option_, key, fmt::join(known_, ", "));
  }
}

}  // namespace ingot::cli
