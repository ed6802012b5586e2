#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace ingot {

// A failed write, with all that is known of it. Each caller on the way out may add what it knows.
struct WriteFailure : Error {
  WriteFailure(std::string_view failed, const std::filesystem::path& file, int os_error)
      : WriteFailure(WriteError(failed, file, os_error), failed) {}
  WriteFailure(const Error& error, std::string_view failed) : Error(error), operation(failed) {}

  std::string operation;
  std::string stage;
  std::optional<uint64_t> bytes_needed;
  std::optional<uint64_t> bytes_free;
};

// Calls `write`, which needs so many bytes in all.
template <class Write>
void Needing(uint64_t bytes, const Write& write) {
  try {
    write();
  } catch (WriteFailure& failure) {
    failure.bytes_needed = bytes;
    throw;
  }
}

}  // namespace ingot
