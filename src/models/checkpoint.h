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
  // As float32, whatever it is stored as.
  Tensor Floats(std::string_view name) const;

 private:
  std::map<std::string, Tensor, std::less<>> tensors_;
};

}  // namespace ingot
