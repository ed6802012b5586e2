#pragma once

#include "ingot/server.h"
#include "serve/fields.h"
#include "serve/http.h"

namespace ingot::serve {

// Who may call the server.
class Access {
 public:
  // Refuses to be open to a network unless the options say so.
  explicit Access(const ServerOptions& options);

  std::optional<Refusal> Check(const Request& request, bool needs_key) const;

 private:
  bool IsAllowed(std::string_view authority) const;
  bool HasKey(std::string_view authorization) const;

  const ServerOptions& options_;
  bool is_loopback_;
};

}  // namespace ingot::serve
