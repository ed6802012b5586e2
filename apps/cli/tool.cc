#include "tool.h"

#include <algorithm>
#include <cstdio>

#include "base/json_text.h"
#include "text/characters.h"
#include "tools.h"

namespace ingot::cli {
namespace {

using toolchain::Cell;
using toolchain::Table;

// Numbers are set to the right, and so are the names of their columns.
std::string TextOf(const Table& table, bool is_whole, bool has_color) {
  const size_t shown = std::min(table.rows.size(), is_whole ? SIZE_MAX : table.brief);
  std::vector<std::vector<std::string>> lines;
  if (!table.columns.empty()) lines.push_back(table.columns);
  for (const auto& row : std::span(table.rows).first(shown)) {
    auto& line = lines.emplace_back();
    for (const Cell& cell : row) line.push_back(Inert(cell.text));
  }
  std::vector<size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i)
      widths[i] = std::max(widths[i], CountCharacters(line[i]));
  }
  std::string text =
      has_color ? "\x1b[1m" + Inert(table.title) + "\x1b[0m\n" : Inert(table.title) + '\n';
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string gap(widths[i] - CountCharacters(line[i]), ' ');
      text += "  " + (table.rows[0][i].amount ? gap + line[i] : line[i] + gap);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  if (shown < table.rows.size())
    text += fmt::format("  and {} more; -v shows all\n", table.rows.size() - shown);
  return text;
}

}  // namespace

void ToolCommand(const Options& options, Console& console) {
  toolchain::Request request = options.tool->request;
  request.notify = [&](const std::string& line) { console.Note(line); };
  const toolchain::Report report =
      toolchain::Execute(options.tool->name, options.tool->command, request);
  if (options.format == Format::kJson) {
    Json object = {{"schema_version", 1}};
    object.update(report.data);
    if (report.failure) object["error"] = {{"message", *report.failure}};
    console.Print(Dump(object) + '\n');
  } else if (report.tables.empty()) {
    console.Print(toolchain::Pretty(report.data));
  } else {
    std::string text;
    for (const Table& table : report.tables) {
      if (!table.rows.empty())
        text += (text.empty() ? "" : "\n") + TextOf(table, options.verbose, console.has_color());
    }
    console.Print(text);
  }
  if (!report.failure) return;
  std::fputs(("ingot: " + Inert(*report.failure) + '\n').c_str(), stderr);
  throw FailedCheck();
}

}  // namespace ingot::cli
