#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "toolchain/report.h"

namespace ingot::toolchain {
namespace {

constexpr std::string_view kHead = R"(<!doctype html><!-- Written by ingot. -->
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --rule: #8884; --bar: #3b7dd8; --soft: #8881 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere }
h2 { font-size: 1.05rem; margin: 2rem 0 .5rem }
section { overflow: auto; max-height: 34rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--rule); text-align: left }
thead th { position: sticky; top: 0; background: Canvas; white-space: nowrap }
tbody th { font-weight: normal; opacity: .7; width: 13rem }
td:first-child, th + td { overflow-wrap: anywhere; min-width: 9rem }
thead th:first-child { width: 38% }
.number { text-align: right; white-space: nowrap }
.plot { width: 14%; min-width: 6rem }
.plot div { background: var(--soft) }
.plot div div { height: .85rem; background: var(--bar) }
.failure { border-left: 4px solid #d33; padding: .5rem .8rem; background: #d332 }
</style>
)";

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// Bars start at zero, and the longest finite one fills its column.
std::string Bar(const Table& table, size_t column, const Cell& cell) {
  double longest = 0;
  for (const auto& row : table.rows) {
    const double amount = row[column].amount.value_or(0);
    if (std::isfinite(amount)) longest = std::max(longest, amount);
  }
  const double share = cell.amount.value_or(0) / longest;
  return fmt::format(R"(<td class="plot"><div><div style="width:{:.1f}%"></div></div></td>)",
                     share > 0 ? 100 * std::min(share, 1.0) : 0);
}

std::string HtmlOf(const Table& table) {
  const auto is_plotted = [&](size_t column) { return std::ranges::count(table.plotted, column); };
  const auto style = [](const Cell& cell) { return cell.amount ? R"( class="number")" : ""; };
  std::string html = fmt::format("<h2>{}</h2>\n<section><table><thead><tr>", Escaped(table.title));
  for (size_t i = 0; i < table.columns.size(); ++i) {
    html += fmt::format("<th{}>{}</th>{}", style(table.rows[0][i]), Escaped(table.columns[i]),
                        is_plotted(i) ? "<th></th>" : "");
  }
  html += "</tr></thead><tbody>\n";
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<{0}{1}>{2}</{0}>", table.columns.empty() && i == 0 ? "th" : "td",
                          style(row[i]), Escaped(row[i].text));
      if (is_plotted(i)) html += Bar(table, i, row[i]);
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></section>\n";
}

}  // namespace

std::string HtmlOf(const std::string& title, const Report& report) {
  std::string html =
      fmt::format("{0}<title>{1}</title></head><body>\n<h1>{1}</h1>\n", kHead, Escaped(title));
  if (report.failure)
    html += fmt::format("<p class=\"failure\">{}</p>\n", Escaped(*report.failure));
  for (const Table& table : report.tables) {
    if (!table.rows.empty()) html += HtmlOf(table);
  }
  return html + "</body></html>\n";
}

}  // namespace ingot::toolchain
