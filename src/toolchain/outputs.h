#pragma once

// What the toolchain may write, and what it says when it cannot.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace ingot::toolchain {

// Of a check that a model did not pass: the program's exit code 1.
Error CheckError(const std::string& message);

// Whether a file is absent, empty, or has ingot's mark in its first bytes, as all of ours do.
bool IsOurs(const std::filesystem::path& path);
// Refuses to replace a file that is not ours.
void RequireOurs(const std::filesystem::path& path);
// Refuses an output that would replace or remove one of `inputs`.
void RequireApart(const std::vector<std::filesystem::path>& inputs,
                  const std::filesystem::path& path);
// Both, and that the file can be created: all that is known before the work.
void RequireWritable(const std::filesystem::path& path,
                     const std::vector<std::filesystem::path>& inputs, bool overwrite);

// As RequireWritable(), for a file that is written beside `output`, and must not be that.
void RequireWritableBeside(const std::filesystem::path& path, const std::filesystem::path& output,
                           const std::vector<std::filesystem::path>& inputs, bool overwrite);

// On the file system that `path` is on, or would be.
std::optional<uint64_t> FreeBytes(std::filesystem::path path);

// A failed write in `work` gets its stage, its cause in words and the free space.
void InStage(const std::string& stage, const std::function<void()>& work);

}  // namespace ingot::toolchain
