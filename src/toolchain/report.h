#pragma once

// What a command found: as data for programs, and as tables for people.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace ingot::toolchain {

struct Cell {
  std::string text;
  std::optional<double> amount = {};
};

struct Table {
  std::string title;
  // Without names, each row is a name and its value.
  std::vector<std::string> columns = {};
  std::vector<std::vector<Cell>> rows = {};
  // The columns whose amounts a page draws as bars.
  std::vector<size_t> plotted = {};
  // How many rows a terminal shows unasked.
  size_t brief = SIZE_MAX;
};

struct Report {
  Json data = Json::object();
  std::vector<Table> tables = {};
  // The check that failed, if one did.
  std::optional<std::string> failure = {};
};

// Tells the person of progress, a line at a time.
using Notify = std::function<void(const std::string&)>;

Cell Number(double value, int decimals);
Cell Scientific(double value);
Cell Size(uint64_t bytes);
// A string as it is, a list joined by commas, and null as "none".
std::string TextOf(const Json& value);
// The members of an object that are not objects themselves.
Table Facts(std::string title, const Json& object);
// JSON has no infinity or NaN, so these become "inf", "-inf" and "nan".
Json JsonNumber(double value);
// Bytes that are not UTF-8 become U+FFFD.
std::string Pretty(const Json& json);

// One self-contained page, with no scripts.
std::string HtmlOf(const std::string& title, const Report& report);

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace ingot::toolchain
