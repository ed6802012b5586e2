#include "serve/request_keywords.h"

#include <absl/functional/overload.h>

namespace ingot::serve {

bool RequestKeywords::Read(const std::string& key, Target target) {
  constexpr size_t kMostBytes = 16384;
  const std::string& name = spellings_.contains(key) ? spellings_.at(key) : key;
  const std::optional<Element> value = fields_.Find(name);
  if (!value) return false;
  taken_ += fmt::format("{}={},", key, simdjson::minify(*value));
  if (taken_.size() > kMostBytes) throw UsageError("the options have over {} bytes", kMostBytes);
  std::visit(absl::Overload{[&]<class T>(T* number) { *number = As<T>(*value, name); },
                            [&](std::string* text) { *text = As<std::string_view>(*value, name); },
                            [&](std::vector<std::string>* texts) {
                              using Views = std::vector<std::string_view>;
                              const Views views = value->is_string()
                                                      ? Views{As<std::string_view>(*value, name)}
                                                      : As<Views>(*value, name);
                              texts->assign(views.begin(), views.end());
                            }},
             target);
  return true;
}

}  // namespace ingot::serve
