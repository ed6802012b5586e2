#include "local_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/file.h"

namespace ingot {

LocalServer::LocalServer(ServerOptions options, const LoadOptions& loading) {
  options.port = 0;
  const auto url = std::make_shared<std::promise<std::string>>();
  served_ = std::async(std::launch::async, [=] {
    try {
      Serve(options, loading, {.listening = [&](const std::string& at) { url->set_value(at); }});
    } catch (...) {
      url->set_exception(std::current_exception());
    }
  });
  const std::string address = url->get_future().get();
  port_ = std::stoi(address.substr(address.rfind(':') + 1));
}

LocalServer::~LocalServer() { kill(getpid(), SIGTERM); }

LocalServer::Answer LocalServer::Ask(std::string_view head, std::string_view body) const {
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw std::runtime_error("the server takes no connection");
  // Closing in the usual way would hold each port for a minute.
  const linger at_once{1, 0};
  setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);

  const size_t line = std::min(head.find('\r'), head.size());
  const std::string request = fmt::format(
      "{} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}{}\r\n\r\n{}",
      head.substr(0, line), body.size(), head.substr(line), body);
  send(client.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  std::array<char, 1 << 14> part;
  for (ssize_t size = 0; (size = read(client.get(), part.data(), part.size())) != 0;) {
    if (size > 0) reply.append(part.data(), size);
    if (size < 0 && errno != EINTR) break;
  }
  if (!reply.starts_with("HTTP/1.1 ")) throw std::runtime_error("the server gives no reply");
  return {std::stoi(reply.substr(9, 3)), reply.substr(reply.find("\r\n\r\n") + 4)};
}

}  // namespace ingot
