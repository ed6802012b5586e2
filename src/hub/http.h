#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "hub/settings.h"

namespace ingot {

struct HttpResponse {
  // 0 if no answer came, or its body broke off; `failure` then says why.
  long status = 0;
  std::string failure;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;

  std::string Header(const std::string& name) const;
};

// GET requests to the hub, over one connection where possible. Redirects are followed, and the
// token goes only to the endpoint's own scheme, host and port.
class HttpClient {
 public:
  // Takes the body of a successful response, piece by piece, in place of HttpResponse::body.
  using Sink = std::function<void(long status, std::string_view piece)>;

  explicit HttpClient(HubSettings settings);

  HttpResponse Get(std::string url, uint64_t from_byte = 0, const Sink& sink = {});

  // Percent-encodes everything but letters, digits and "-._~".
  static std::string Escape(std::string_view text);

 private:
  HttpResponse GetOnce(const std::string& url, uint64_t from_byte, const Sink& sink);

  HubSettings settings_;
  std::shared_ptr<void> handle_;
};

}  // namespace ingot
