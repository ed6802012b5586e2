#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingot/error.h"
#include "ingot/plain.h"
#include "tables/record.h"

namespace ingot::cli {

// One input, and then its result.
struct Row {
  uint64_t index = 0;  // Among all rows, from 0.
  std::string place;   // For messages.
  std::string text;
  std::string partner;  // The other text of a task that reads pairs.
  std::vector<Field> kept;

  Plain result;
  bool truncated = false;
  std::optional<Error> error;  // In place of a result.
  size_t rank = 0;  // Among the rows that were reranked together; SIZE_MAX if past top_k.
};

}  // namespace ingot::cli
