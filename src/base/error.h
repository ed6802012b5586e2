#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string_view>
#include <utility>

#include "ingot/error.h"

namespace ingot {

template <class... Args>
Error UsageError(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kUsage, fmt::format(format, std::forward<Args>(args)...)};
}

// A model or an input that cannot be used.
template <class... Args>
Error DataError(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kData, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error RunError(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::kRun, fmt::format(format, std::forward<Args>(args)...)};
}

Error ReadError(const std::filesystem::path& path, int os_error);
Error WriteError(std::string_view operation, const std::filesystem::path& path, int os_error);

// The same error, with "place: " before its message.
Error Located(std::string_view place, const Error& error);

// Calls `work`, and puts `place` before the message of any Error that it throws.
template <class Work>
decltype(auto) At(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw Located(place, error);
  }
}

}  // namespace ingot
