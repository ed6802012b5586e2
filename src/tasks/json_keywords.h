#pragma once

#include "base/json.h"
#include "tasks/keywords.h"

namespace ingot {

// The members of a JSON object. One that is null counts as absent, and a string may stand for a
// list of one.
class JsonKeywords : public Keywords {
 public:
  JsonKeywords(std::string_view json, Customs customs);

  // A keyword that nothing took would have no effect, which is an error.
  void RefuseOthers() const;

 private:
  bool Read(const std::string& key, Target target) override;

  Json left_;
};

}  // namespace ingot
