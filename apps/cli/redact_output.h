#pragma once

#include <memory>
#include <optional>
#include <string>

#include "console.h"
#include "ingot/redactor.h"
#include "redact_paths.h"
#include "tables/cells.h"

namespace ingot::cli {

// A text of a table, and where it stands.
struct PlacedCell {
  Cell cell;
  std::string spelled;
  uint64_t line;
  size_t field;  // Counted from 0.
  // Whether it is its field's name and not its value.
  bool is_name;
  // The name, if the user gave it. Otherwise only its redacted form may be shown.
  std::optional<std::string> column;
};

// What `redact` writes, source by source and in order. Offsets count bytes.
class RedactOutput {
 public:
  // The redacted files, or with --format json a report.
  static std::unique_ptr<RedactOutput> Open(const Options& options, const ModelInfo& model,
                                            const Source& first, Console& console);
  virtual ~RedactOutput() = default;

  virtual void Begin(const Source& source) = 0;
  // Delimiters, and columns that the user left out.
  virtual void Copy(std::string_view bytes) = 0;
  virtual void WriteDocument(const RedactedPart& part) = 0;
  virtual void WriteCell(const PlacedCell& cell, const RedactedPart& whole) = 0;
  // Unless it `is_whole`, a source's own file is not written.
  virtual void End(bool is_whole) = 0;

  virtual void Flush() = 0;
  virtual void Finish() = 0;
};

// Adds the next part of a text to those before it.
void Extend(RedactedPart& whole, const RedactedPart& part);

}  // namespace ingot::cli
