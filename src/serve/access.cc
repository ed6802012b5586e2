#include "serve/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <openssl/crypto.h>

#include <algorithm>

namespace ingot::serve {
namespace {

// Without its port or its brackets.
std::string NameOf(std::string_view authority) {
  const char end = absl::ConsumePrefix(&authority, "[") ? ']' : ':';
  return absl::AsciiStrToLower(authority.substr(0, authority.find(end)));
}

}  // namespace

Access::Access(const ServerOptions& options)
    : options_(options), is_loopback_(IsLoopback(options.host)) {
  if (is_loopback_ || options.is_open || !options.api_key.empty()) return;
  throw UsageError(
      "other machines could call a server on {}. Set INGOT_API_KEY, or give --open to "
      "let in anyone who can reach it",
      options.host);
}

bool Access::IsAllowed(std::string_view authority) const {
  const std::string name = NameOf(authority);
  return std::ranges::any_of(options_.allowed_hosts,
                             [&](const std::string& allowed) { return NameOf(allowed) == name; });
}

bool Access::HasKey(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) return false;
  const std::string_view key = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  return key.size() == options_.api_key.size() &&
         CRYPTO_memcmp(key.data(), options_.api_key.data(), key.size()) == 0;
}

std::optional<Refusal> Access::Check(const Request& request, bool needs_key) const {
  // Any web page can make a browser call loopback: directly, which shows in Origin, or by pointing
  // its own name there, which shows in Host.
  const std::string_view host = request.Header("host");
  const std::string name = NameOf(host);
  const bool is_own_name = name.empty() || name == "localhost" || name == "127.0.0.1" ||
                           name == "::1" || absl::EqualsIgnoreCase(name, options_.host);
  if (is_loopback_ && !is_own_name && !IsAllowed(host)) {
    return Refusal(403, "the Host header is not this server's; --allow-host adds a name");
  }
  if (std::string_view origin = request.Header("origin"); !origin.empty()) {
    const bool is_web =
        absl::ConsumePrefix(&origin, "http://") || absl::ConsumePrefix(&origin, "https://");
    if (!is_web || !(absl::EqualsIgnoreCase(origin, host) || IsAllowed(origin))) {
      return Refusal(403, "the request comes from another site; --allow-host adds a name");
    }
  }
  if (needs_key && !options_.api_key.empty() && !HasKey(request.Header("authorization"))) {
    return Refusal(401, "this needs the server's key, as \"Authorization: Bearer KEY\"");
  }
  return std::nullopt;
}

}  // namespace ingot::serve
