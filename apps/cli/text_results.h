#pragma once

#include <string>

#include "row.h"

namespace ingot::cli {

struct TextStyle {
  bool has_color = false;
  // On a screen, a vector is only sketched. Anywhere else it is all there, a line for each row.
  bool is_on_screen = false;
  std::string_view method;  // Its name.
  bool text_is_question = false;
  bool is_ranking = false;
};

// A row's result for a person to read, in whole lines. Spans must be in bytes.
std::string TextOf(const Row& row, const TextStyle& style);

}  // namespace ingot::cli
