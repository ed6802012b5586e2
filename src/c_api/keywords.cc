#include "c_api/keywords.h"

namespace ingot::c {

Keywords::Keywords(const char* json)
    : left_(Json::parse(json != nullptr ? json : "{}", nullptr, /*allow_exceptions=*/false)) {
  if (!left_.is_object()) throw UsageError("the options are not a JSON object");
}

void Keywords::RefuseOthers() const {
  if (!left_.empty()) throw UsageError("there is no option {:?} here", left_.begin().key());
}

void TakeKeywords(Keywords& given, LoadOptions& options) {
  given.Take("task", options.task);
  given.Take("runtime", options.runtime);
  given.Take("revision", options.revision);
  TakeParsed(given, "compute", options.compute, [](const std::string& name) {
    return name == "auto" ? std::nullopt : std::optional(ParseCompute(name));
  });
  given.Take("threads", options.threads);
}

void TakeKeywords(Keywords& given, SessionOptions& options) {
  TakeParsed(given, "compute", options.compute, ParseCompute);
  given.Take("threads", options.threads);
}

}  // namespace ingot::c
