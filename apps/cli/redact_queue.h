#pragma once

#include <deque>
#include <map>
#include <variant>

#include "redact_output.h"

namespace ingot::cli {

// Takes the sources' contents in order, and hands them to the output in that order as the model
// gets through them. So the texts of many fields and files run together.
class RedactQueue {
 public:
  RedactQueue(const Model& model, const Options& options, const Source& first, Console& console);

  void Begin(const Source& source);
  void Copy(std::string_view bytes);
  void AddCell(PlacedCell cell);
  // A document lasts until the source ends.
  void AddToDocument(std::string_view bytes);
  void End(bool is_whole);

  // Writes all that the model can finish by now.
  void Flush();
  void Finish();

  // The spans written, by category.
  const std::map<std::string, uint64_t>& counts() const { return counts_; }
  // An error of the model's, with the source and the line that it is about.
  Error Located(const InputError& error) const;

 private:
  struct Document {};
  struct Ending {
    bool is_whole;
  };
  using Entry = std::variant<const Source*, std::string, PlacedCell, Document, Ending>;

  void Push(Entry entry);
  // Writes the entries that come before the first text.
  void Drain();
  void Receive(const RedactedPart& part);

  Redactor redactor_;
  std::unique_ptr<RedactOutput> output_;
  std::deque<Entry> entries_;
  bool is_inside_document_ = false;
  size_t copied_bytes_ = 0;  // Since the last flush.

  // Of what is being written.
  const Source* source_ = nullptr;
  size_t text_index_ = 0;
  RedactedPart cell_{};
  std::map<std::string, uint64_t> source_counts_;
  std::map<std::string, uint64_t> counts_;
};

}  // namespace ingot::cli
