#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace ingot {

// A file or a pipe, read through a buffer that holds little more than what is not yet consumed.
class InputStream {
 public:
  // "-" is standard input.
  explicit InputStream(const std::string& path);

  // For messages.
  const std::string& name() const { return name_; }
  uint64_t consumed() const { return consumed_; }

  // Valid until the next Fill().
  std::string_view buffered() const { return std::string_view(buffer_).substr(start_); }
  // Whether nothing follows what is buffered.
  bool ended() const { return ended_; }
  void Consume(size_t bytes);
  // Buffers more, or finds the end. Unless it `waits`, it returns false if a pipe has nothing yet.
  bool Fill(bool waits);

 private:
  bool IsReady(int milliseconds) const;
  void Read();

  std::string name_;
  Descriptor file_;
  std::string buffer_;
  size_t start_ = 0;
  uint64_t consumed_ = 0;
  bool ended_ = false;
};

}  // namespace ingot
