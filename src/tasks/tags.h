#pragma once

// The labels of a token classifier.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct Prediction {
  uint32_t label;
  float score;
  std::vector<float> scores = {};  // Of every label, only for averaging.
};

// A label of the BIO, BIOES or BILOU scheme, or a bare category.
struct Tag {
  explicit Tag(std::string_view label);
  bool is_outside() const { return category == "O"; }

  std::string_view category;
  bool opens = false;
  bool closes = false;
};

// The labels of a set that is "O" and, for each category, one that begins a span, one inside it,
// one that ends it and one that is a span alone.
struct SpanScheme {
  struct Category {
    uint32_t begin, inside, end, single;
  };

  // Nothing for any other set.
  static std::optional<SpanScheme> Of(const std::vector<std::string>& labels);
  size_t labels() const { return 1 + 4 * categories.size(); }

  uint32_t outside;
  std::vector<Category> categories;
};

}  // namespace ingot
