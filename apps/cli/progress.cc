#include "progress.h"

#include <fmt/format.h>

namespace ingot::cli {

void Progress::Update(uint64_t rows, std::optional<double> fraction) {
  // Each update is a new line in a log.
  if (since_shown_.seconds() < (console_.can_replace_status() ? 0.4 : 10)) return;
  since_shown_ = {};
  std::string status = fmt::format("{} {}, {:.0f} a second", rows, unit_,
                                   static_cast<double>(rows - first_rows_) / seconds());
  if (fraction > first_fraction_) {
    const auto left =
        static_cast<int64_t>(seconds() * (1 - *fraction) / (*fraction - first_fraction_));
    status += fmt::format(", {}%, {}:{:02} left", static_cast<int>(*fraction * 100), left / 60,
                          left % 60);
  }
  console_.ShowStatus(status);
}

}  // namespace ingot::cli
