#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "options.h"

namespace ingot::cli {

// Each --file, or for a folder the images in it and under it, by name. Refuses the options that are
// for text.
std::vector<std::string> ImageFiles(const Options& options);

// Standard input, which is read when it is first wanted.
class PipedImage {
 public:
  Bytes bytes();

 private:
  std::optional<std::string> file_;
};

}  // namespace ingot::cli
