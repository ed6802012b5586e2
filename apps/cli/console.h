#pragma once

#include <string>
#include <string_view>

#include "ingot/error.h"
#include "options.h"

namespace ingot::cli {

// `text` with everything that a terminal would act on spelled out as an escape, such as "\x1b".
std::string Inert(std::string_view text);

// Standard output, which holds results, and standard error, which talks to the person.
class Console {
 public:
  explicit Console(const Options& options);

  bool is_terminal() const { return is_terminal_; }
  bool has_color() const { return has_color_; }

  void Print(std::string_view text);
  // Standard output now ends inside the "results" of a JSON object, or has left them.
  void SetInsideResults(bool inside) { is_inside_results_ = inside; }

  // A line on standard error, unless -q was given.
  void Note(std::string_view message);
  void Describe(const ModelInfo& model);
  // On a terminal, a line that the next output replaces.
  void ShowStatus(std::string_view status);
  bool can_replace_status() const { return can_replace_status_; }

  // Reports the end of the program. If JSON was asked for, standard output gets valid JSON too.
  void Fail(const Error& error);

 private:
  void ClearStatus();

  const Options& options_;
  bool is_terminal_;
  bool has_color_;
  bool can_replace_status_;
  bool shows_status_ = false;
  bool is_inside_results_ = false;
};

}  // namespace ingot::cli
