#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "redact_queue.h"

namespace ingot::cli {

// Reads a source as one document or as a table. Reading and feeding are apart, so that a fault of
// the source is told from a failure of the model or the output.
class RedactInput {
 public:
  enum class Status { kRead, kNotYet, kEnd };

  static std::unique_ptr<RedactInput> Open(const Source& source, const Options& options);
  virtual ~RedactInput() = default;

  // Reads some more, and refuses whatever the model could not read as text. Only without `waits`
  // can it give kNotYet.
  virtual Status Read(bool waits) = 0;
  // Passes on what was read.
  virtual void Feed(RedactQueue& queue) = 0;

  virtual uint64_t consumed() const = 0;
  // The columns that were copied and not scanned.
  virtual std::set<std::string> unscanned() const { return {}; }
};

}  // namespace ingot::cli
