#pragma once

#include <future>
#include <string>
#include <string_view>

#include "ingot/server.h"

namespace ingot {

// A server on a free port of this machine, on a thread of this process. Only one may run at a time.
class LocalServer {
 public:
  struct Answer {
    int status;
    std::string body;
  };

  LocalServer(ServerOptions options, const LoadOptions& loading);
  ~LocalServer();

  // `head` is a method and a path, and may go on with "\r\n" and headers.
  Answer Ask(std::string_view head, std::string_view body = "") const;

 private:
  uint16_t port_ = 0;
  std::future<void> served_;
};

}  // namespace ingot
