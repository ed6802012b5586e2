#pragma once

#include <map>

#include "serve/fields.h"
#include "tasks/keywords.h"

namespace ingot::serve {

// A request's fields, as the options of a task. One that would name a file is refused.
class RequestKeywords : public Keywords {
 public:
  // From a keyword to the field that an API has for it.
  using Spellings = std::map<std::string, std::string>;

  explicit RequestKeywords(const Fields& fields, Spellings spellings = {})
      : Keywords({.takes_paths = false}), fields_(fields), spellings_(std::move(spellings)) {}

  // All that was taken. It is equal for two requests only if their options are.
  const std::string& taken() const { return taken_; }

 private:
  bool Read(const std::string& key, Target target) override;

  Fields fields_;
  Spellings spellings_;
  std::string taken_;
};

}  // namespace ingot::serve
