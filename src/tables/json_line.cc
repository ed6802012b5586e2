#include "tables/json_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <simdjson.h>

#include <tuple>

#include "base/json.h"

namespace ingot {
namespace {

// The parser's own message quotes the line, so it is never shown.
std::string FaultOf(std::string_view line, const char* usual) {
  try {
    std::ignore = Json::parse(line, [](auto&&...) { return false; });  // Keeps nothing.
  } catch (const Json::parse_error& error) {
    const std::string_view rest = line.substr(std::min(error.byte - 1, line.size()));
    if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
      return "it has a NaN or an Infinity, which Python writes but JSON lacks. Save those as null";
    if (absl::StrContains(error.what(), "- invalid string: surrogate")) {
      return "a \\u escape is half of a surrogate pair, as when a text was cut inside an emoji";
    }
  } catch (const Json::out_of_range&) {
    return "it has a number that is too large";
  }
  return usual;
}

// This parser says where each value lies, but does not check the ones that it skips.
void ReadValidObject(Record& record) {
  namespace json = simdjson::ondemand;
  thread_local json::parser parser;
  const simdjson::padded_string line(record.bytes);
  try {
    json::document document = parser.iterate(line);
    for (json::field member : document.get_object()) {
      Field& field = record.AddField();
      field.name = member.unescaped_key().value();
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

}  // namespace

void ParseJsonLine(Record& record) {
  record.fields.clear();
  if (absl::StripLeadingAsciiWhitespace(record.bytes).starts_with('{') &&
      Json::accept(record.bytes))
    return ReadValidObject(record);
  record.fault =
      FaultOf(record.bytes, "the line is not one whole, valid JSON object, as JSON Lines needs");
}

void ParseJsonValue(Record& record) {
  const std::string_view json = record.bytes;
  if (!Json::accept(json)) {
    record.fault = FaultOf(json, "the value that starts here is not whole, valid JSON");
  } else if (json.starts_with('{')) {
    ReadValidObject(record);
  } else {
    const bool is_text = json.starts_with('"');
    record.fields.push_back({"text",
                             is_text ? Json::parse(json).get<std::string>() : std::string(json),
                             {0, static_cast<uint32_t>(json.size())},
                             is_text});
  }
}

}  // namespace ingot
