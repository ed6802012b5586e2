#pragma once

#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace ingot {

// The file of a model's external data, beside its path as given and not where its links lead.
inline std::filesystem::path DataBeside(const std::filesystem::path& model,
                                        const std::filesystem::path& location) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::absolute(model, error).parent_path();
  if (error) throw ReadError(model, error.value());
  RequireBeside(folder / location, model, folder);
  return folder / location;
}

}  // namespace ingot
