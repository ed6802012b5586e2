#include "passes/onnxruntime_rule.h"

#include <absl/strings/str_split.h>

#include "base/error.h"

namespace ingot {
namespace {

std::string Spelled(const std::string& key, const Attribute& attribute) {
  if (const auto* number = std::get_if<int64_t>(&attribute))
    return fmt::format("{}={}", key, *number);
  const auto* text = std::get_if<std::string>(&attribute);
  return text != nullptr ? fmt::format("{}={}", key, *text) : key;
}

}  // namespace

Rule OnnxRuntimeRule(std::string name, std::vector<std::string> types, std::string_view known,
                     Replacement (*apply)(Rewriter&, const Node&)) {
  for (std::string& type : types) type.insert(0, "com.microsoft.");
  return {std::move(name), std::move(types), [known, apply](Rewriter& graph, const Node& node) {
            const std::set<std::string_view> words = absl::StrSplit(known, ' ');
            for (const auto& [key, attribute] : node.attributes) {
              const std::string spelled = Spelled(key, attribute);
              if (!words.contains(key) && !words.contains(spelled))
                throw DataError("the attribute {:?} is not supported", spelled);
            }
            return apply(graph, node);
          }};
}

}  // namespace ingot
