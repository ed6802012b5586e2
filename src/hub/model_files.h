#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/json.h"
#include "hub/repository.h"

namespace ingot {

// The files of a model, whether it is a hub name, a folder, or an .onnx file in a folder. Paths are
// relative to that folder and cannot leave it.
class ModelFiles {
 public:
  // An empty revision is "main".
  ModelFiles(const std::string& model, const std::string& revision);

  // Stays the same while a branch moves or files change.
  const std::string& address() const { return address_; }
  // Empty for a local model.
  std::string commit() const { return repository_ ? repository_->commit() : ""; }
  // The .onnx file that was named, if one was.
  const std::string& named_file() const { return named_file_; }

  bool Has(const std::string& path);
  // Downloads the file if needed.
  std::filesystem::path Get(const std::string& path);
  // An empty object if there is no such file.
  Json OptionalJson(const std::string& path);

  // Every file asked about so far, with its FileIdentity().
  const std::map<std::string, std::string>& sources() const { return sources_; }

 private:
  std::optional<Repository> repository_;
  std::filesystem::path folder_;
  std::string address_;
  std::string named_file_;
  std::map<std::string, std::string> sources_;
};

}  // namespace ingot
