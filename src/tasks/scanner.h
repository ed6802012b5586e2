#pragma once

#include <deque>
#include <functional>

#include "tasks/text_scan.h"

namespace ingot {

// Finds the spans of a series of texts that arrive in pieces. Short texts run together and long
// ones a window at a time, so memory depends on neither their number nor their length.
class Scanner {
 public:
  // Called in order, on the caller's thread.
  using Sink = std::function<void(size_t text, Stretch)>;

  Scanner(const Engine& engine, Tagging tagging, Sink sink)
      : engine_(engine), tagging_(std::move(tagging)), sink_(std::move(sink)) {}
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  // The index of the text that the next piece belongs to.
  size_t current() const { return first_ + scans_.size() - (is_inside_text_ ? 1 : 0); }
  void Append(std::string_view bytes);
  void EndText();
  // Reports all that is known by now, which is the whole of every text that has ended.
  void Flush();

 private:
  TextScan& Current();
  size_t RoundSize() const;
  void Count(size_t bytes);
  // Returns whether any window ran.
  bool RunWindows();
  void Report();

  const Engine& engine_;
  Tagging tagging_;
  Sink sink_;
  std::deque<TextScan> scans_;
  size_t first_ = 0;  // The index of the first of them.
  bool is_inside_text_ = false;
  size_t waiting_bytes_ = 0;
};

}  // namespace ingot
