#include "base/json.h"

#include "base/file.h"

namespace ingot {

Json ParseJson(std::string_view text) {
  // Copying and printing a value recurse, so its depth has to be bounded.
  static constexpr int kDeepest = 100;
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest) throw DataError("the JSON is nested more than {} deep", kDeepest);
      return true;
    });
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) throw DataError("the JSON is cut off");
    throw DataError("not valid JSON at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    throw DataError("the JSON holds a number that is too large");
  }
}

Json ReadJson(const std::filesystem::path& path) {
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] { return ParseJson(file->text()); });
}

}  // namespace ingot
