#include "base/json.h"

#include <algorithm>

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
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
      throw DataError("it is UTF-16. Save it as UTF-8");
    }
    const std::string_view read = text.substr(0, error.byte - 1);
    throw DataError(
        "not valid JSON at line {}, column {}. JSON has only double quotes, and no comments, NaN "
        "or "
        "comma before a closing bracket",
        std::ranges::count(read, '\n') + 1, read.size() - read.rfind('\n'));
  } catch (const Json::out_of_range&) {
    throw DataError("the JSON holds a number that is too large");
  }
}

Json ReadJson(const std::filesystem::path& path) {
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] { return ParseJson(file->text()); });
}

}  // namespace ingot
