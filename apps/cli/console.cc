#include "console.h"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <cstdio>

#include "base/environment.h"
#include "base/file_writer.h"
#include "base/json_text.h"
#include "json_results.h"
#include "text/characters.h"

namespace ingot::cli {
namespace {

bool ActsOnTerminal(char32_t c) {
  const bool changes_direction = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < ' ' || (c >= 0x7F && c < 0xA0) || c == 0x2028 || c == 0x2029 || changes_direction;
}

bool IsSmartTerminal(int descriptor) {
  return isatty(descriptor) != 0 && Variable("TERM") != "dumb";
}

// There is nowhere to report a failure of this.
void WriteToPerson(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

std::string Inert(std::string_view text) {
  // A path or an argument need not be UTF-8.
  const std::string valid = ValidUtf8(text);
  std::string inert;
  for (size_t at = 0; at < valid.size();) {
    const size_t start = at;
    const uint32_t c = NextCharacter(valid, at);
    if (!ActsOnTerminal(c)) {
      inert.append(valid, start, at - start);
    } else if (c == '\n' || c == '\t' || c == '\r') {
      inert += c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r";
    } else {
      inert += c < 0x100 ? fmt::format("\\x{:02x}", c) : fmt::format("\\u{:04x}", c);
    }
  }
  return inert;
}

Console::Console(const Options& options)
    : options_(options),
      is_terminal_(isatty(STDOUT_FILENO) != 0),
      has_color_(IsSmartTerminal(STDOUT_FILENO) && !options.no_color && !Variable("NO_COLOR")),
      can_replace_status_(IsSmartTerminal(STDERR_FILENO)) {}

void Console::Print(std::string_view text) {
  if (is_terminal_) ClearStatus();
  WriteAll(STDOUT_FILENO, AsBytes(text), "standard output");
}

void Console::Note(std::string_view message) {
  if (options_.quiet) return;
  ClearStatus();
  WriteToPerson(Inert(message) + '\n');
}

void Console::Describe(const ModelInfo& model) {
  Note(fmt::format("{}{}: {}, {}, {} on {}, {} thread{}", model.name,
                   model.revision ? "@" + model.revision->substr(0, 7) : "", model.task,
                   model.runtime, Name(model.compute), model.isa, model.threads,
                   model.threads == 1 ? "" : "s"));
  if (model.fallback) Note("note: the ONNX file was not used: " + *model.fallback);
  for (const std::string& note : model.notes) Note("note: " + note);
}

void Console::ShowStatus(std::string_view status) {
  if (options_.quiet || !can_replace_status_) return Note(status);
  WriteToPerson(fmt::format("\r{}\x1b[K", status));
  shows_status_ = true;
}

void Console::ClearStatus() {
  if (std::exchange(shows_status_, false)) WriteToPerson("\r\x1b[K");
}

void Console::Fail(const Error& error) {
  ClearStatus();
  if (options_.format == Format::kJson || options_.format == Format::kJsonLines) {
    const std::string json = fmt::format(
        "{}\"error\":{}}}\n", is_inside_results_ ? "]," : "{\"schema_version\":1,", JsonOf(error));
    std::fwrite(json.data(), 1, json.size(), stdout);
    std::fflush(stdout);
  }
  std::string message = "ingot: ";
  for (const std::string_view line : absl::StrSplit(error.what(), '\n')) {
    message += Inert(line) + '\n';
  }
  WriteToPerson(message);
}

}  // namespace ingot::cli
