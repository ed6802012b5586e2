#include "tables/record.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "base/error.h"

namespace ingot {

bool IsBlank(std::string_view text) { return absl::StripAsciiWhitespace(text).empty(); }

bool NamesMatch(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(a), absl::StripAsciiWhitespace(b));
}

const Field* FindField(const std::vector<Field>& fields, std::string_view name) {
  const bool has_exact = std::ranges::find(fields, name, &Field::name) != fields.end();
  const Field* found = nullptr;
  for (const Field& field : fields) {
    if (has_exact ? field.name != name : !NamesMatch(field.name, name)) continue;
    if (found != nullptr) throw DataError("more than one field is named {:?}", name);
    found = &field;
  }
  return found;
}

size_t CountNamed(const std::vector<Field>& fields, std::string Field::* member,
                  const std::vector<std::string>& names) {
  return std::ranges::count_if(names, [&](const std::string& name) {
    return std::ranges::any_of(fields, [&](const Field& f) { return NamesMatch(f.*member, name); });
  });
}

}  // namespace ingot
