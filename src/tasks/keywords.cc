#include "tasks/keywords.h"

#include "tasks/json_keywords.h"

namespace ingot {

void Keywords::Take(const std::string& key, std::optional<std::filesystem::path>& field) {
  Take(key, field, [&](const std::string& path) {
    if (!customs_.takes_paths) throw UsageError("{} names a file, which is not taken here", key);
    return files_.emplace_back(path);
  });
}

void Keywords::Take(const std::string& key, Offsets& field) {
  field = customs_.offsets;
  Take(key, field, ParseOffsets);
}

JsonKeywords::JsonKeywords(std::string_view json, Customs customs)
    : Keywords(customs), left_(Json::parse(json, nullptr, /*allow_exceptions=*/false)) {
  if (!left_.is_object()) throw UsageError("the options are not a JSON object in valid Unicode");
}

bool JsonKeywords::Read(const std::string& key, Target target) try {
  Json value = std::exchange(left_[key], nullptr);
  left_.erase(key);
  if (value.is_null()) return false;
  if (std::holds_alternative<std::vector<std::string>*>(target) && value.is_string())
    value = Json::array({value});
  if (std::holds_alternative<size_t*>(target) && !value.is_number_unsigned())
    throw UsageError("{} must be a whole number", key);
  std::visit([&](auto* field) { value.get_to(*field); }, target);
  return true;
} catch (const Json::exception&) {
  throw UsageError("{} has the wrong type", key);
}

void JsonKeywords::RefuseOthers() const {
  if (!left_.empty()) throw UsageError("there is no option {:?} here", left_.begin().key());
}

}  // namespace ingot
