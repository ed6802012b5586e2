#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

using ValueId = int32_t;
// An optional input or output that is left out.
inline constexpr ValueId kNoValue = -1;

inline constexpr int kOldestOpset = 1;
inline constexpr int kNewestOpset = 27;

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, Tensor, Subgraph>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// A node is data, kept as it was read. Its operator gives it a meaning.
struct Node {
  // "Add", or with its domain in front if that is not ONNX's: "ingot.Linear".
  std::string type;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  int opset = kNewestOpset;
  std::string name;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  // The same, but refuses an input that is left out.
  ValueId Needed(size_t index) const;

  // Null if the attribute is absent; an error if it has another type.
  template <class T>
  const T* Find(std::string_view key) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return nullptr;
    const T* value = std::get_if<T>(&found->second);
    if (value == nullptr) RefuseAttribute(key, "has the wrong type");
    return value;
  }

  template <class T>
  T Get(std::string_view key, std::optional<T> fallback) const {
    if (const T* value = Find<T>(key)) return *value;
    if (!fallback) RefuseAttribute(key, "is missing");
    return *std::move(fallback);
  }

  int64_t Int(std::string_view key, std::optional<int64_t> fallback = {}) const {
    return Get(key, fallback);
  }
  float Float(std::string_view key, std::optional<float> fallback = {}) const {
    return Get(key, fallback);
  }
  std::string Text(std::string_view key, std::optional<std::string> fallback = {}) const {
    return Get(key, std::move(fallback));
  }
  std::optional<std::vector<int64_t>> Ints(std::string_view key) const {
    const auto* values = Find<std::vector<int64_t>>(key);
    return values != nullptr ? std::optional(*values) : std::nullopt;
  }

  // For messages: the type, and the name if there is one.
  std::string Label() const;

  [[noreturn]] static void RefuseAttribute(std::string_view key, std::string_view problem);
};

}  // namespace ingot
