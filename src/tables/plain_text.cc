#include "tables/plain_text.h"

#include <simdjson.h>

#include <array>

#include "base/error.h"

namespace ingot {

void RequireNoSignature(std::string_view start) {
  // A PDF can be all ASCII and still hide its text. The others only get a better message here.
  static constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"%PDF-", "a PDF"},
      {"PK\x03\x04", "a zip archive, as Word and Excel files are"},
      {"\x1F\x8B", "compressed with gzip"},
      {"BZh91AY&SY", "compressed with bzip2"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd"},
      {"\xFD\x37zXZ", "compressed with xz"},
      {"\xFF\xFE", "UTF-16"},
      {"\xFE\xFF", "UTF-16"},
  });
  for (const auto& [signature, kind] : kSignatures) {
    if (start.starts_with(signature)) throw DataError("it is {}. Give its text as UTF-8", kind);
  }
}

void RequirePlainText(std::string_view bytes) {
  if (bytes.find('\0') != bytes.npos) throw DataError("it holds a NUL, so it is not UTF-8 text");
  if (!simdjson::validate_utf8(bytes)) {
    throw DataError("the text is not valid UTF-8. Save the file as UTF-8");
  }
}

}  // namespace ingot
