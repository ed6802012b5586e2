#include "image_files.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "tables/input_stream.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

// Kinds that cannot be read count too, so that no image is left out in silence.
constexpr auto kSuffixes = std::to_array<std::string_view>(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".heic", ".tif", ".tiff"});

std::vector<std::string> ImagesUnder(const std::string& folder) try {
  std::vector<std::string> paths;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string suffix = absl::AsciiStrToLower(entry->path().extension().string());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && std::ranges::count(kSuffixes, suffix) > 0) {
      paths.push_back(entry->path());
    }
  }
  if (paths.empty()) throw DataError("{} holds no .jpg, .jpeg, .png or .webp file", folder);
  std::ranges::sort(paths);
  return paths;
} catch (const fs::filesystem_error& error) {
  throw ReadError(error.path1().empty() ? fs::path(folder) : error.path1(), error.code().value());
}

}  // namespace

std::vector<std::string> ImageFiles(const Options& options) {
  if (!options.texts.empty() || options.column || options.file_format) {
    throw UsageError("this model takes images, each as a --file, and no text or table");
  }
  if (std::ranges::any_of(options.kept, [](const std::string& name) { return name != "file"; })) {
    throw UsageError("an image has only its path to keep: --keep file");
  }
  std::vector<std::string> paths;
  for (const std::string& path : options.files) {
    std::error_code error;
    const bool is_folder = path != "-" && fs::is_directory(path, error);
    std::ranges::copy(is_folder ? ImagesUnder(path) : std::vector{path}, std::back_inserter(paths));
  }
  return paths;
}

Bytes PipedImage::bytes() {
  if (!file_) {
    InputStream input("-");
    while (!input.ended()) input.Fill(true);
    file_ = input.buffered();
  }
  return AsBytes(*file_);
}

}  // namespace ingot::cli
