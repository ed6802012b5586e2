#include "base/json_text.h"

#include <fmt/compile.h>

namespace ingot {

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}
std::string Quoted(std::string_view text) { return Dump(text); }

std::string ValidUtf8(std::string_view bytes) { return Json::parse(Quoted(bytes)); }

std::string Numbers(std::span<const float> values) {
  constexpr size_t kLongest = 24;
  std::string json(values.size() * kLongest + 2, '[');
  char* end = json.data() + 1;
  for (const float& value : values) {
    if (&value != values.data()) *end++ = ',';
    end = fmt::format_to(end, FMT_COMPILE("{}"), value);
  }
  *end++ = ']';
  json.resize(end - json.data());
  return json;
}

std::string WithMembers(std::string object, std::string_view members) {
  object.back() = ',';
  if (object.size() == 2) object.pop_back();
  return std::move(object.append(members) += '}');
}

}  // namespace ingot
