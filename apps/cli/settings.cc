#include "settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"

namespace ingot::cli {

Settings::Settings(std::string option, const std::vector<std::string>& arguments, Offsets offsets)
    : Keywords({.offsets = offsets, .takes_paths = true}), option_(std::move(option)) {
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == argument.npos)
      throw UsageError("{} needs NAME=VALUE, not {:?}", option_, argument);
    values_[argument.substr(0, equals)].push_back(argument.substr(equals + 1));
  }
}

bool Settings::Read(const std::string& key, Target target) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return false;
  const std::vector<std::string>& texts = found->second;
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&target)) {
    **list = texts.size() > 1 ? texts : Split(key, texts[0]);
  } else if (texts.size() > 1) {
    throw UsageError("{} {} is given more than once", option_, key);
  } else if (bool* const* flag = std::get_if<bool*>(&target)) {
    if (!absl::SimpleAtob(texts[0], *flag))
      throw UsageError("{} {} must be true or false, not {:?}", option_, key, texts[0]);
  } else if (size_t* const* count = std::get_if<size_t*>(&target)) {
    if (!absl::SimpleAtoi(texts[0], *count))
      throw UsageError("{} {} must be a whole number, not {:?}", option_, key, texts[0]);
  } else {
    *std::get<std::string*>(target) = texts[0];
  }
  return true;
}

std::vector<std::string> Settings::Split(const std::string& key, const std::string& text) const {
  if (text.starts_with('[')) {
    const Json items = Json::parse(text, nullptr, false);
    if (!items.is_array() || !std::ranges::all_of(items, &Json::is_string)) {
      throw UsageError("{} {} starts with \"[\" but is not a JSON array of strings", option_, key);
    }
    return items.get<std::vector<std::string>>();
  }
  std::vector<std::string> items;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    items.emplace_back(absl::StripAsciiWhitespace(item));
  }
  return items;
}

void Settings::RefuseOthers(const std::string& task) const {
  for (const auto& [key, values] : values_) {
    if (std::ranges::find(known_, key) != known_.end()) continue;
    throw UsageError("{} has no {} {:?}. It takes {}", task, option_, key,
                     known_.empty() ? "none" : fmt::to_string(fmt::join(known_, ", ")));
  }
}

}  // namespace ingot::cli
