#include "toolchain/report.h"

#include <absl/strings/str_replace.h>

#include <cmath>
#include "base/json_text.h"

namespace ingot::toolchain {

Cell Number(double value, int decimals) { return {fmt::format("{:.{}f}", value, decimals), value}; }
Cell Scientific(double value) { return {fmt::format("{:.2e}", value), value}; }

Cell Size(uint64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount >= 1e9) return {fmt::format("{:.2f} GB", amount / 1e9), amount};
  if (amount >= 1e6) return {fmt::format("{:.1f} MB", amount / 1e6), amount};
  if (amount >= 1e3) return {fmt::format("{:.1f} kB", amount / 1e3), amount};
  return {fmt::format("{} B", bytes), amount};
}

std::string TextOf(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null() || (value.is_array() && value.empty())) return "none";
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number_float()) return fmt::format("{:.5g}", value.get<double>());
  if (!value.is_array()) return Dump(value);
  std::string text;
  for (const Json& item : value) text += (text.empty() ? "" : ", ") + TextOf(item);
  return text;
}

Table Facts(std::string title, const Json& object) {
  Table table{std::move(title)};
  for (const auto& [key, value] : object.items()) {
    if (value.is_object() || (value.is_array() && !value.empty() && value[0].is_object())) continue;
    const bool is_size = key.find("bytes") != std::string::npos && value.is_number();
    table.rows.push_back(
        {{absl::StrReplaceAll(key, {{"_bytes", ""}, {"bytes", "size"}, {"_", " "}})},
         {is_size ? Size(value.get<uint64_t>()).text : TextOf(value)}});
  }
  return table;
}

Json JsonNumber(double value) {
  if (std::isnan(value)) return "nan";
  return std::isfinite(value) ? Json(value) : Json(value > 0 ? "inf" : "-inf");
}

std::string Pretty(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ingot::toolchain
