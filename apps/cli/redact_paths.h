#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options.h"

namespace ingot::cli {

struct Source {
  std::string name() const { return path == "-" ? "standard input" : path; }

  std::string path;
  bool is_from_folder = false;
  // Its own file under the folder after -o; empty if all sources share one output.
  std::filesystem::path mirror;
  // The most that a new output may allow: nobody may read it who could not read what it came from.
  // The first source's stands for all that share an output.
  std::filesystem::perms permissions = {};
};

// The files that `redact` reads, in order. Fails if any output would replace one, or another
// output.
std::vector<Source> ListSources(const Options& options);

}  // namespace ingot::cli
