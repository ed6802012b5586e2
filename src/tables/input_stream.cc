#include "tables/input_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace ingot {

InputStream::InputStream(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) throw ReadError(name_, errno);
  if (S_ISDIR(status.st_mode)) throw ReadError(name_, EISDIR);
}

void InputStream::Consume(size_t bytes) {
  start_ += bytes;
  consumed_ += bytes;
}

bool InputStream::IsReady(int milliseconds) const {
  pollfd watched{file_.get(), POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

void InputStream::Read() {
  std::array<char, 65536> chunk;
  ssize_t count = 0;
  while ((count = read(file_.get(), chunk.data(), chunk.size())) < 0) {
    if (errno != EINTR && errno != EAGAIN) throw ReadError(name_, errno);
    IsReady(-1);
  }
  buffer_.append(chunk.data(), count);
  ended_ = count == 0;
}

bool InputStream::Fill(bool waits) {
  // Long enough for a fast writer to refill its pipe, and too short for a person to notice.
  constexpr int kPatience = 5;
  if (!waits && !IsReady(kPatience)) return false;
  buffer_.erase(0, std::exchange(start_, 0));
  // An unfinished row is parsed again after each fill, so the buffer doubles when it can.
  const size_t wanted = 2 * buffer_.size();
  do {
    Read();
  } while (!ended_ && buffer_.size() < wanted && IsReady(kPatience));
  return true;
}

}  // namespace ingot
