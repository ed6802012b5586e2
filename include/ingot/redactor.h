#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/model.h"

namespace ingot {

// The next part of a text. The model has read all of it, and no span crosses its ends.
struct RedactedPart {
  size_t index;  // Of the text.
  std::string original;
  std::string redacted;
  // Their offsets count from the start of the whole text.
  std::vector<Entity> entities;
  bool is_last;
};

// Redacts a series of texts as they arrive, in memory that grows with neither their number nor
// their length. The results are those of Model::Redact(), wherever the pieces are cut.
//
// One thread uses it at a time. Once a call has thrown, it must not be used again.
class Redactor {
 public:
  // Called in order, from within the methods below.
  using Sink = std::function<void(const RedactedPart&)>;

  Redactor(const Model& model, const RedactOptions& options, Sink sink);
  ~Redactor();

  // More of the current text. A piece may end inside a character.
  void Append(std::string_view bytes);
  void EndText();
  // Work waits until there is enough of it. This gives the sink the rest of every text that has
  // ended; without it, that is never given.
  void Flush();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
