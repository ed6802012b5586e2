#include "tables/json_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <simdjson.h>

#include <tuple>

#include "base/json.h"

namespace ingot {
namespace {

// The parser's own message quotes the line, so it is never shown.
std::string FaultOf(std::string_view line) {
  try {
    std::ignore = Json::parse(line, [](auto&&...) { return false; });  // Keeps nothing.
  } catch (const Json::exception& error) {
    if (absl::StrContains(error.what(), "- invalid string: surrogate")) {
      return "a \\u escape is half of a surrogate pair, as when a text was cut inside an emoji";
    }
  }
  return "the line is not one whole, valid JSON object, as JSON Lines needs";
}

}  // namespace

void ParseJsonLine(Record& record) {
  namespace json = simdjson::ondemand;
  record.fields.clear();
  // The parser below says where each value lies, but does not check the ones that it skips.
  if (!absl::StripLeadingAsciiWhitespace(record.bytes).starts_with('{') ||
      !Json::accept(record.bytes)) {
    record.fault = FaultOf(record.bytes);
    return;
  }
  thread_local json::parser parser;
  const simdjson::padded_string line(record.bytes);
  try {
    json::document document = parser.iterate(line);
    for (json::field member : document.get_object()) {
      Field& field = record.fields.emplace_back(std::string(member.unescaped_key().value()));
      json::value value = member.value();
      field.is_text = value.is_string();
      const std::string_view spelling = absl::StripTrailingAsciiWhitespace(
          field.is_text ? value.raw_json_token() : value.raw_json().value());
      field.value = field.is_text ? value.get_string().value() : spelling;
      const auto start = static_cast<uint32_t>(spelling.data() - line.data());
      field.spelling = {start, static_cast<uint32_t>(start + spelling.size())};
    }
  } catch (const simdjson::simdjson_error& error) {
    record.fault = fmt::format("the line's JSON cannot be read: {}", error.what());
  }
}

}  // namespace ingot
