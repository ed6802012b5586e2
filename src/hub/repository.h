#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/client.h"

namespace ingot {

// One commit of a hub repository, in the cache that huggingface_hub shares. The network is used
// only for what the cache lacks.
class Repository {
 public:
  Repository(std::string id, const std::string& revision);

  const std::string& commit() const { return commit_; }
  std::filesystem::path snapshot() const { return folder_ / "snapshots" / commit_; }

  // Whether the commit has the file, downloaded or not.
  bool Has(const std::string& path);
  // Downloads the file unless the snapshot has it.
  void Fetch(const std::string& path);

 private:
  HubClient& client();
  const Listing& listing();
  std::filesystem::path Blob(const std::string& path, const HubFile& file);

  std::string id_;
  HubSettings settings_;
  std::filesystem::path folder_;
  std::string commit_;
  std::optional<HubClient> client_;
  std::optional<Listing> listing_;
};

}  // namespace ingot
