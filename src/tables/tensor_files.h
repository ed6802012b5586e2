#pragma once

// Named tensors in NumPy's .npz and .npy files.

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "ingot/signature.h"
#include "ingot/tensor.h"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

// By its name.
bool IsTensorFile(std::string_view path);

// The array of a .npy file is named after the only one of `inputs`. Refuses pickled objects.
NamedTensors ReadTensors(const std::filesystem::path& path, std::span<const TensorInfo> inputs);
void WriteNpz(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace ingot
