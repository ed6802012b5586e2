#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ingot/loading.h"

namespace ingot {

struct ServerOptions {
  // Each is [ALIAS=]MODEL[@REV].
  std::vector<std::string> models;
  std::string host = "127.0.0.1";
  // 0 is any free one.
  uint16_t port = 8080;
  // An address other than loopback needs one of these two.
  std::string api_key;
  bool is_open = false;
  // Names that a proxy may send as Host or Origin.
  std::vector<std::string> allowed_hosts;
  // On OpenAI's route, whose clients may send ids from another vocabulary.
  bool accepts_token_ids = false;
  // Requests that are accepted and not yet answered.
  size_t max_queue = 512;
  size_t max_body_mib = 32;
};

struct ServerEvents {
  std::function<void(const ModelInfo&)> loaded;
  std::function<void(const std::string& url)> listening;
};

// Answers HTTP requests until SIGINT or SIGTERM, and then finishes those that it has accepted.
void Serve(const ServerOptions& options, const LoadOptions& loading, const ServerEvents& events);

}  // namespace ingot
