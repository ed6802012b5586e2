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

  // From the cache, or else from the hub.
  const Listing& listing();
  // Whether the commit has the file, downloaded or not. Where neither the hub nor the cache can
  // tell, it is taken as absent if that is safe, and is otherwise an error.
  bool Has(const std::string& path);
  // Downloads the file unless the snapshot has it whole.
  void Fetch(const std::string& path);

 private:
  std::filesystem::path ListingPath() const { return folder_ / "trees" / (commit_ + ".json"); }
  HubClient& client();
  bool IsDamaged(const std::string& path);
  std::filesystem::path Blob(const std::string& path, const HubFile& file);

  std::string id_;
  HubSettings settings_;
  std::filesystem::path folder_;
  std::string commit_;
  std::optional<HubClient> client_;
  std::optional<Listing> listing_;
  std::optional<HubUnreachable> listing_failure_;
};

}  // namespace ingot
