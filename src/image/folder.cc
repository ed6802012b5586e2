#include "image/folder.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace ingot {
namespace fs = std::filesystem;

std::vector<fs::path> ImagesUnder(const fs::path& folder) try {
  // Kinds that cannot be read count too, so that no image is left out in silence.
  static constexpr auto kSuffixes =
      std::to_array<std::string_view>({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif",
                                       ".bmp", ".gif", ".heic", ".heif", ".jxl", ".tif", ".tiff"});
  std::vector<fs::path> paths;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink);
  for (; entry != end(entry); ++entry) {
    const std::string suffix = absl::AsciiStrToLower(entry->path().extension().string());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && std::ranges::count(kSuffixes, suffix) > 0) {
      paths.push_back(entry->path());
    }
  }
  if (paths.empty())
    throw DataError("{} holds no .jpg, .jpeg, .png or .webp file", folder.string());
  std::ranges::sort(paths, {}, &fs::path::native);
  return paths;
} catch (const fs::filesystem_error& error) {
  throw ReadError(error.path1().empty() ? folder : error.path1(), error.code().value());
}

}  // namespace ingot
