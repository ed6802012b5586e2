#pragma once

// Named tensors in NumPy's .npz files.

#include <filesystem>
#include <map>
#include <string>

#include "ingot/tensor.h"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

// Compressed or not. Refuses pickled objects, and more than 16 GiB in all.
NamedTensors ReadNpz(const std::filesystem::path& path);
void WriteNpz(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace ingot
