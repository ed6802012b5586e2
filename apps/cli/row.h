#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ingot/tasks.h"
#include "tables/record.h"

namespace ingot::cli {

struct Relevance {
  float score;
};

// One input, and then its result.
struct Row {
  uint64_t index = 0;  // Among all rows, from 0.
  std::string place;   // For messages.
  std::string text;
  std::string partner;  // The other text of a task that reads pairs.
  std::vector<Field> kept;

  std::variant<std::monostate, std::vector<float>, Relevance, std::vector<ScoredLabel>,
               std::vector<Entity>, AnswerSpan, std::vector<std::vector<ScoredToken>>>
      result;
  bool truncated = false;
  std::optional<Error> error;  // In place of a result.
  size_t rank = 0;             // Among the rows that were reranked together.
};

}  // namespace ingot::cli
