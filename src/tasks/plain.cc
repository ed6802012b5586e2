#include "ingot/plain.h"

#include <absl/functional/overload.h>

#include "base/json_text.h"

namespace ingot {

const Plain* Plain::Find(std::string_view key) const {
  for (const auto& [name, member] : As<PlainObject>()) {
    if (name == key) return &member;
  }
  return nullptr;
}

const Plain& Plain::Required(std::string_view key) const {
  if (const Plain* member = Find(key)) return *member;
  throw UsageError("the result has no member {:?}", key);
}

std::string Plain::ToJson() const {
  const auto members = [](const PlainObject& object) {
    std::string json = "{";
    for (const auto& [key, member] : object)
      json += fmt::format(R"({}"{}":{})", json.size() > 1 ? "," : "", key, member.ToJson());
    return json += '}';
  };
  return std::visit(
      absl::Overload{[](auto number) { return fmt::format("{}", number); },
                     [](const std::string& text) { return Quoted(text); },
                     [](const std::vector<float>& vector) { return Numbers(vector); },
                     [](const PlainList& list) { return List(list, std::mem_fn(&Plain::ToJson)); },
                     members},
      *this);
}

}  // namespace ingot
