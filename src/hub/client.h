#pragma once

#include <functional>
#include <string>

#include "base/file_writer.h"
#include "hub/http.h"
#include "hub/listing.h"
#include "ingot/error.h"

namespace ingot {

// The hub gave no answer, as opposed to saying no.
class HubUnreachable : public Error {
 public:
  explicit HubUnreachable(const std::string& message) : Error(ErrorKind::kData, message) {}
};

// The hub's protocol, for one repository.
class HubClient {
 public:
  HubClient(const HubSettings& settings, std::string id);

  std::string ResolveCommit(const std::string& revision);
  // Without `retries`, the first failure is final, for a caller that can do without the answer.
  Listing List(const std::string& commit, bool retries = true);
  // Appends what `file` lacks of the download, and calls `progress` as it grows.
  void Download(const std::string& commit, const std::string& path, uint64_t size, FileWriter& file,
                const std::function<void()>& progress);

 private:
  // Tries again after a failure that may pass. `progress` grows when an attempt was not in vain.
  HttpResponse Persist(const std::function<HttpResponse()>& attempt, bool retries = true,
                       const std::function<uint64_t()>& progress = {});
  Error Refusal(const HttpResponse& response) const;

  HubSettings settings_;
  std::string id_;
  HttpClient http_;
  bool has_answered_ = false;
  bool has_succeeded_ = false;
};

}  // namespace ingot
