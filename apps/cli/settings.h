#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/keywords.h"

namespace ingot::cli {

// The KEY=VALUE arguments of one option, which a task takes by name. A list is a JSON array, words
// between commas, or one item each time that the key is given.
class Settings : public Keywords {
 public:
  Settings(std::string option, const std::vector<std::string>& arguments,
           Offsets offsets = Offsets::kCodePoints);

  bool Has(const std::string& key) const { return values_.contains(key); }
  // As if it had been given, unless the key was.
  void Assume(const std::string& key, const std::string& value) { values_.insert({key, {value}}); }
  // A setting that nothing took would have no effect, which is an error.
  void RefuseOthers(const std::string& task) const;

 private:
  bool Read(const std::string& key, Target target) override;
  std::vector<std::string> Split(const std::string& key, const std::string& text) const;

  std::string option_;
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> known_;
};

}  // namespace ingot::cli
