#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "ingot/tensor.h"

namespace ingot {

// The tensors of safetensors files, mapped and not copied.
class Checkpoint {
 public:
  void AddFile(const std::filesystem::path& path);

  bool Has(std::string_view name) const { return tensors_.contains(name); }
  bool HasAnyUnder(std::string_view prefix) const;
  // In the floating-point type that it is stored as.
  const Tensor& Stored(std::string_view name) const;
  // As float32, whatever it is stored as.
  Tensor Floats(std::string_view name) const;

 private:
  std::map<std::string, Tensor, std::less<>> tensors_;
};

}  // namespace ingot
