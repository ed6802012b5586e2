#include "image_files.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "image/folder.h"
#include "tables/input_stream.h"

namespace ingot::cli {

std::vector<std::string> ImageFiles(const Options& options) {
  if (!options.texts.empty() || options.column || options.file_format) {
    throw UsageError("this model takes images, each as a --file, and no text or table");
  }
  if (std::ranges::any_of(options.kept, [](const std::string& name) { return name != "file"; })) {
    throw UsageError("an image has only its path to keep: --keep file");
  }
  std::vector<std::string> paths;
  for (const std::string& path : options.files) {
    if (std::error_code error; path != "-" && std::filesystem::is_directory(path, error)) {
      std::ranges::copy(ImagesUnder(path), std::back_inserter(paths));
    } else {
      paths.push_back(path);
    }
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
