#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace ingot {

// The numbers are the program's exit codes.
enum class ErrorKind {
  kUsage = 2,  // An option or an argument is wrong.
  kData = 3,   // A model or an input cannot be found or used.
  kRun = 4,    // Execution failed.
  kWrite = 5,  // A file could not be written.
};

// Everything that ingot throws, apart from std::bad_alloc.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, int os_error = 0, std::string path = {})
      : std::runtime_error(message), kind_(kind), os_error_(os_error), path_(std::move(path)) {}

  ErrorKind kind() const { return kind_; }
  // The errno and the file of a failed write; otherwise 0 and empty.
  int os_error() const { return os_error_; }
  const std::string& path() const { return path_; }
  bool disk_full() const;

 private:
  ErrorKind kind_;
  int os_error_;
  std::string path_;
};

}  // namespace ingot
