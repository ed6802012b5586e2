// The one file that includes Asio and Beast, which are slow to compile.

#include "serve/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>

#include "base/error.h"

namespace ingot::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

// Longer than load balancers keep a connection, so that they are the ones to close it.
constexpr auto kIdleTime = 620s;
// For a request to arrive, and for a reply to leave.
constexpr auto kTransferTime = 60s;
// For a refused client to finish sending, so that it reads the refusal and not a reset.
constexpr auto kLingerTime = 2s;
constexpr auto kSweepInterval = 2s;
constexpr size_t kHeaderBytes = 16 << 10;
constexpr size_t kReadBytes = 4 << 10;
// Bodies past kSmallBody share room for this many of the largest.
constexpr size_t kSmallBody = 64 << 10;
constexpr size_t kLargestBodiesAtOnce = 8;
constexpr size_t kPeakBytes = 1 << 20;

tcp::endpoint Resolve(const std::string& host, uint16_t port) {
  asio::io_context context;
  error_code error;
  const auto found = tcp::resolver(context).resolve(host, std::to_string(port), error);
  if (error || found.empty()) throw UsageError("the host {:?} has no address", host);
  return *found.begin();
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    std::string byte;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           absl::HexStringToBytes(text.substr(i + 1, 2), &byte);
    decoded += is_escape ? byte[0] : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

Request HeadOf(const Parser::value_type& message, int socket) {
  const std::string_view target = message.target();
  const size_t mark = std::min(target.find('?'), target.size());
  Request request{.method = message.method_string(),
                  .path = PercentDecoded(target.substr(0, mark)),
                  .query = std::string(target.substr(std::min(mark + 1, target.size()))),
                  .socket = socket};
  for (const auto& field : message) {
    request.headers.emplace_back(absl::AsciiStrToLower(std::string_view(field.name_string())),
                                 field.value());
  }
  return request;
}

std::string HeadOf(const Reply& reply, bool keeps_alive) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\ncontent-type: {}\r\ncontent-length: {}\r\nconnection: {}\r\n"
      "x-content-type-options: nosniff\r\n",
      reply.status, std::string_view(http::obsolete_reason(http::int_to_status(reply.status))),
      reply.content_type, reply.body.size(), keeps_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) {
    head.append(name).append(": ").append(value).append("\r\n");
  }
  return head += "\r\n";
}

struct Connection {
  void Close() {
    error_code ignored;
    std::ignore = socket.close(ignored);
  }

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  Clock::time_point deadline = Clock::now() + kIdleTime;
  bool is_idle = true;
  bool is_accepted = false;  // Whether a whole request awaits its reply.
  size_t body_room = 0;
};

}  // namespace

std::string_view Request::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

bool Request::IsAbandoned() const {
  pollfd watched{.fd = socket, .events = POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

bool IsLoopback(const std::string& host) { return Resolve(host, 0).address().is_loopback(); }

class Listener::State {
 public:
  State(const tcp::endpoint& endpoint, size_t most_body_bytes)
      : acceptor_(context_, endpoint),
        most_body_bytes_(most_body_bytes),
        body_room_(kLargestBodiesAtOnce * most_body_bytes) {}

  tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

  void Run(Handler& handler, const std::function<void()>& ready) {
    handler_ = &handler;
    asio::signal_set signals(context_, SIGINT, SIGTERM);
    signals.async_wait([&](error_code, int) {
      signals.clear();
      Stop();
    });
    asio::co_spawn(context_, Accept(), asio::detached);
    malloc_trim(0);  // What compiling the models left.
    ready();
    context_.run();
  }

 private:
  void Stop() {
    is_stopping_ = true;
    acceptor_.close();
    trimmer_.cancel();
    for (Connection& connection : connections_) {
      error_code ignored;
      if (connection.is_idle && connection.socket.available(ignored) == 0) connection.Close();
      if (connection.is_accepted) continue;
      connection.deadline = std::min(connection.deadline, Clock::now() + kLingerTime);
    }
  }

  asio::awaitable<void> Accept() {
    while (!is_stopping_) {
      error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(asio::redirect_error(error));
      if (is_stopping_) break;
      if (error) {
        if (error == asio::error::connection_aborted || CloseLongestIdle()) continue;
        co_await asio::steady_timer(context_, 50ms).async_wait();
        continue;
      }
      std::ignore = socket.set_option(tcp::no_delay(true), error);
      if (connections_.empty()) SweepLater();
      const auto connection = connections_.insert(connections_.end(), {std::move(socket)});
      // A failed read or write throws, and ends only its connection.
      asio::co_spawn(context_, Converse(*connection), [this, connection](const auto&) {
        body_room_ += connection->body_room;
        connections_.erase(connection);
        if (connections_.empty()) sweeper_.cancel();
      });
    }
  }

  // Frees a file descriptor.
  bool CloseLongestIdle() {
    Connection* longest = nullptr;
    for (Connection& each : connections_) {
      if (!each.is_idle || !each.socket.is_open()) continue;
      if (longest == nullptr || each.deadline < longest->deadline) longest = &each;
    }
    if (longest != nullptr) longest->Close();
    return longest != nullptr;
  }

  // One slow timer for all, which spares each request the system calls of its own.
  void SweepLater() {
    sweeper_.expires_after(kSweepInterval);
    sweeper_.async_wait([this](error_code error) {
      if (error || connections_.empty()) return;
      const auto now = Clock::now();
      for (Connection& connection : connections_) {
        if (connection.deadline < now) connection.Close();
      }
      SweepLater();
    });
  }

  // The allocator would keep what large requests took, so it goes back once they pause.
  void TrimLater() {
    trimmer_.expires_after(1s);
    trimmer_.async_wait([](error_code error) {
      if (!error) malloc_trim(0);
    });
  }

  asio::awaitable<void> Converse(Connection& connection) {
    for (bool goes_on = true; goes_on && !is_stopping_;) {
      if (connection.buffer.size() == 0) {
        connection.is_idle = true;
        connection.deadline = Clock::now() + kIdleTime;
        if (connection.buffer.capacity() > kReadBytes) connection.buffer.shrink_to_fit();
        connection.buffer.commit(
            co_await connection.socket.async_read_some(connection.buffer.prepare(kReadBytes)));
      }
      connection.is_idle = false;
      connection.deadline = Clock::now() + kTransferTime;
      goes_on = co_await Exchange(connection);
      body_room_ += std::exchange(connection.body_room, 0);
    }
  }

  // Whether the connection can take another request.
  asio::awaitable<bool> Exchange(Connection& connection) {
    Parser parser;
    parser.header_limit(kHeaderBytes);
    parser.body_limit(most_body_bytes_);
    error_code error;
    // Most requests are here whole, and need no further turn of the loop.
    connection.buffer.consume(parser.put(connection.buffer.data(), error));
    while (!parser.is_header_done() && (!error || error == http::error::need_more)) {
      co_await ReadSome(connection, parser, error);
    }
    Request request = HeadOf(parser.get(), connection.socket.native_handle());
    const bool is_head = request.method == "HEAD";
    std::optional<Reply> refusal = error ? Unreadable(request, error) : handler_->Screen(request);
    if (!refusal && !parser.is_done()) {
      if (parser.chunked() || parser.content_length().value_or(0) > kSmallBody) {
        connection.buffer.reserve(kSmallBody);
      } else if (connection.buffer.size() > 0) {
        connection.buffer.consume(parser.put(connection.buffer.data(), error));
      }
      refusal = co_await ReadBody(connection, parser, request);
    }
    if (refusal) {
      co_await Write(connection, *refusal, false, is_head);
      co_await Linger(connection);
      co_return false;
    }
    request.body = std::move(parser.get().body());
    connection.is_accepted = true;
    connection.deadline = Clock::time_point::max();
    const Reply reply = co_await Answer(std::move(request));
    if (connection.body_room + reply.body.size() > kPeakBytes && !is_stopping_) TrimLater();
    const bool keeps_alive = parser.keep_alive() && !is_stopping_;
    co_await Write(connection, reply, keeps_alive, is_head);
    connection.is_accepted = false;
    co_return keeps_alive;
  }

  static asio::awaitable<void> ReadSome(Connection& connection, Parser& parser, error_code& error) {
    co_await http::async_read_some(connection.socket, connection.buffer, parser,
                                   asio::redirect_error(error));
  }

  asio::awaitable<std::optional<Reply>> ReadBody(Connection& connection, Parser& parser,
                                                 const Request& request) {
    bool is_awaited = absl::AsciiStrToLower(request.Header("expect")) == "100-continue";
    while (!parser.is_done()) {
      if (!MakeRoom(connection, parser.content_length().value_or(parser.get().body().size()))) {
        co_return handler_->Refuse(request, 429, "the server holds too many large requests");
      }
      if (std::exchange(is_awaited, false)) {
        constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
        co_await asio::async_write(connection.socket, asio::buffer(kContinue));
      }
      error_code error;
      co_await ReadSome(connection, parser, error);
      if (error) co_return Unreadable(request, error);
    }
    co_return std::nullopt;
  }

  bool MakeRoom(Connection& connection, size_t bytes) {
    if (bytes <= std::max(kSmallBody, connection.body_room)) return true;
    if (bytes - connection.body_room > body_room_) return false;
    body_room_ -= bytes - std::exchange(connection.body_room, bytes);
    return true;
  }

  Reply Unreadable(const Request& request, error_code error) {
    if (error == http::error::body_limit) {
      return handler_->Refuse(
          request, 413,
          fmt::format("the body is over the limit of {} bytes (--max-body)", most_body_bytes_));
    }
    return handler_->Refuse(request, error == http::error::header_limit ? 431 : 400,
                            "the request is not valid HTTP: " + error.message());
  }

  asio::awaitable<Reply> Answer(Request request) {
    const auto start = [this, &request](auto resume) {
      // A std::function must be copyable, and this is not.
      auto shared = std::make_shared<decltype(resume)>(std::move(resume));
      handler_->Handle(std::move(request), [this, shared](Reply reply) {
        asio::post(context_, [resume = std::move(*shared), reply = std::move(reply)]() mutable {
          std::move(resume)(std::move(reply));
        });
      });
    };
    const auto work = asio::make_work_guard(context_);
    co_return co_await asio::async_initiate<void(Reply)>(start, asio::deferred);
  }

  static asio::awaitable<void> Write(Connection& connection, const Reply& reply, bool keeps_alive,
                                     bool is_head) {
    connection.deadline = Clock::now() + kTransferTime;
    const std::string head = HeadOf(reply, keeps_alive);
    const std::array<asio::const_buffer, 2> parts{
        asio::buffer(head), asio::buffer(reply.body, is_head ? 0 : reply.body.size())};
    co_await asio::async_write(connection.socket, parts);
  }

  // Ends by throwing, when the client closes or the time is up.
  static asio::awaitable<void> Linger(Connection& connection) {
    connection.deadline = Clock::now() + kLingerTime;
    connection.socket.shutdown(tcp::socket::shutdown_send);
    connection.buffer.clear();
    for (;;) co_await connection.socket.async_read_some(connection.buffer.prepare(kSmallBody));
  }

  asio::io_context context_{1};
  tcp::acceptor acceptor_;
  asio::steady_timer sweeper_{context_};
  asio::steady_timer trimmer_{context_};
  std::list<Connection> connections_;
  Handler* handler_ = nullptr;
  size_t most_body_bytes_;
  size_t body_room_;
  bool is_stopping_ = false;
};

Listener::Listener(const std::string& host, uint16_t port, size_t most_body_bytes) {
  // The usual soft limit of 1,024 files is for programs that use select().
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  try {
    state_ = std::make_unique<State>(Resolve(host, port), most_body_bytes);
  } catch (const boost::system::system_error& error) {
    throw RunError("cannot listen on port {} of {}: {}", port, host, error.code().message());
  }
}

Listener::~Listener() = default;

std::string Listener::url() const {
  const tcp::endpoint endpoint = state_->endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? '[' + address + ']' : address,
                     endpoint.port());
}

void Listener::Run(Handler& handler, const std::function<void()>& ready) {
  state_->Run(handler, ready);
}

}  // namespace ingot::serve
