#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "hub/repository.h"

namespace ingot {

// The files of a model, whether it is a hub name, a folder, or an .onnx file in a folder. Paths are
// relative to that folder and cannot leave it.
class ModelFiles {
 public:
  // An empty revision is "main". With `refresh`, a branch is asked of the hub even if it is cached.
  ModelFiles(const std::string& model, const std::string& revision, bool refresh = false);
  // Points the cached branch at the commit that a refresh found.
  void MoveBranch() const;

  // Stays the same while a branch moves or files change.
  const std::string& address() const { return address_; }
  const std::filesystem::path& folder() const { return folder_; }
  // Empty for a local model.
  std::string commit() const { return repository_ ? repository_->commit() : ""; }
  // The .onnx file that was named, if one was.
  const std::string& named_file() const { return named_file_; }

  bool Has(const std::string& path);
  // Sorted. Of a local folder, only the top level and "onnx".
  std::vector<std::string> List();
  // Downloads the file if needed.
  std::filesystem::path Get(const std::string& path);
  // A file that the ONNX file `graph` names. It may be a link only to a file of the model's folder,
  // or to one beside the graph's own bytes, as in the hub's cache.
  std::filesystem::path GetExternalData(const std::string& graph, const std::string& location);
  // An empty object if there is no such file.
  Json OptionalJson(const std::string& path);

  // Every file asked about so far, with its FileIdentity().
  const std::map<std::string, std::string>& sources() const { return sources_; }
  const std::set<std::string>& fetched() const { return fetched_; }
  const std::set<std::string>& absent() const { return absent_; }
  // Whether a request to the hub has failed, so that another attempt might go differently.
  bool hub_failed() const { return hub_failed_; }

 private:
  template <class Request>
  auto AskHub(const std::string& path, const Request& request);

  std::optional<Repository> repository_;
  std::filesystem::path folder_;
  std::string moved_branch_;
  std::string address_;
  std::string named_file_;
  std::map<std::string, std::string> sources_;
  std::set<std::string> fetched_;
  std::set<std::string> absent_;
  bool hub_failed_ = false;
};

// `name` inside `folder`, which may be empty. Refuses either if it could leave the model's folder.
std::string PathIn(const std::string& folder, const std::string& name);

}  // namespace ingot
