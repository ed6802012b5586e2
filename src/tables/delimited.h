#pragma once

#include "tables/record.h"

namespace ingot {

struct Dialect {
  char delimiter;
  bool skips_space = false;  // One after each delimiter.
  // Whether TSV that could be one quoted field, or rows between stray quotes, is a fault.
  bool refuses_doubt = false;
};

// Fills in the bytes, and the unnamed fields or the fault, of the CSV or TSV record that `window`
// starts with. Returns false if it has not all been read.
bool ParseDelimited(const Window& window, Dialect dialect, Record& record);

}  // namespace ingot
