#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace ingot {

struct Plain;
using PlainList = std::vector<Plain>;
// Its keys are literals.
using PlainObject = std::vector<std::pair<std::string_view, Plain>>;

// A result of any task, in the shape that it has in Python and in JSON.
struct Plain : std::variant<int64_t, size_t, float, std::string, std::vector<float>, PlainList,
                            PlainObject> {
  using variant::variant;

  template <class T>
  const T& As() const {
    return std::get<T>(*this);
  }
  // Of an object. Null if it has no such member.
  const Plain* Find(std::string_view key) const;
  template <class T>
  const T& Member(std::string_view key) const {
    return std::get<T>(Required(key));
  }
  // On one line.
  std::string ToJson() const;

 private:
  const Plain& Required(std::string_view key) const;
};

}  // namespace ingot
