#pragma once

#include <functional>
#include <vector>

#include "base/container.h"
#include "base/json.h"
#include "text/aligned_text.h"

namespace ingot {

class Normalizer {
 public:
  // Moves the character maps out of a list of normalisers, into sections.
  static void Compile(Json& components, Container& container);
  Normalizer(const Json& components, const Container& container);

  void Apply(AlignedText& text) const {
    for (const auto& step : steps_) step(text);
  }

 private:
  void Add(const Json& component, const Container& container);

  std::vector<std::function<void(AlignedText&)>> steps_;
};

}  // namespace ingot
