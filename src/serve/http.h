#pragma once

// HTTP/1.1 on one thread, for any number of connections.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::serve {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  // Empty if absent. `name` is in lower case.
  std::string_view Header(std::string_view name) const;
  // Whether the client has hung up. Any thread may ask, until the request is answered.
  bool IsAbandoned() const;

  std::string method;
  std::string path;  // Decoded, and without the query.
  std::string query;
  Headers headers;
  std::string body;
  int socket = -1;
};

struct Reply {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  Headers headers;
};

// To be called once, from any thread.
using Respond = std::function<void(Reply)>;

// What the requests mean. All calls come from the listener's thread, and must not block it.
class Handler {
 public:
  virtual ~Handler() = default;
  // A refusal, if the headers are enough for one. The body is then never kept.
  virtual std::optional<Reply> Screen(const Request& request) = 0;
  virtual void Handle(Request request, Respond respond) = 0;
  virtual Reply Refuse(const Request& request, int status, const std::string& message) = 0;
};

// From a name or an address.
bool IsLoopback(const std::string& host);

class Listener {
 public:
  Listener(const std::string& host, uint16_t port, size_t most_body_bytes);
  ~Listener();

  std::string url() const;
  // Returns after SIGINT or SIGTERM, once every request that had arrived has its reply. A second
  // signal ends the process. `ready` is called when the first is expected.
  void Run(Handler& handler, const std::function<void()>& ready);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::serve
