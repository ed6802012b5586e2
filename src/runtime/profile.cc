#include "runtime/profile.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace ingot {

std::function<void(const StepEvent&)> Profile::Observer(const Plan& plan) {
  return [this, &plan](const StepEvent& event) {
    const Node& node = plan.graph().nodes[event.index];
    std::string kind = node.type;
    const int64_t columns = node.Int("columns", 0);
    if (columns > 0) {
      kind += fmt::format(" {} {}x{} {}", node.Text("compute", "exact"), node.Int("channels"),
                          columns, node.Text("activation", ""));
    }
    if (const auto filters = node.Ints("filters"))
      kind += fmt::format(" {} {}", node.Text("compute"), fmt::join(*filters, "x"));
    const std::scoped_lock lock(mutex_);
    Total& total = totals_[kind];
    ++total.calls;
    total.seconds += std::chrono::duration<double>(event.time).count();
    total.operations += 2 * static_cast<double>(event.first_input_count * columns);
  };
}

std::vector<std::pair<std::string, Profile::Total>> Profile::Rows() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<std::string, Total>> rows(totals_.begin(), totals_.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  return rows;
}

std::string Profile::Table() const {
  const auto rows = Rows();
  double seconds = 0;
  for (const auto& row : rows) seconds += row.second.seconds;
  std::string table =
      fmt::format("{:<44}{:>8}{:>11}{:>8}{:>8}\n", "operator", "calls", "ms", "share", "GOP/s");
  for (const auto& [kind, total] : rows) {
    table += fmt::format("{:<44}{:>8}{:>11.3f}{:>7.1f}%", kind, total.calls, total.seconds * 1e3,
                         100 * total.seconds / seconds);
    if (total.operations > 0)
      table += fmt::format("{:>8.0f}", total.operations / total.seconds / 1e9);
    table += '\n';
  }
  return table;
}

}  // namespace ingot
