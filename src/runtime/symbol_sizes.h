#pragma once

#include <map>

#include "graph/dim.h"

namespace ingot {

// What the inputs of one run make of the symbols that their graph declares.
class SymbolSizes {
 public:
  // The size that an axis must have: a fixed one, or that of the first axis with its symbol.
  int64_t Expected(const Dim& declared, int64_t size) {
    if (declared.is_concrete()) return declared.value();
    return sizes_.try_emplace(declared.symbols()[0], size).first->second;
  }

 private:
  std::map<Dim::Symbol, int64_t> sizes_;
};

}  // namespace ingot
