#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

// The KEY=VALUE arguments of one option, which a task takes by name.
class Settings {
 public:
  Settings(std::string option, const std::vector<std::string>& arguments);

  bool Has(const std::string& key) const { return values_.contains(key); }
  // Each leaves `value` alone if the key was not given.
  void Take(const std::string& key, std::string& value);
  void Take(const std::string& key, bool& value);
  void Take(const std::string& key, size_t& value);
  // A JSON array, words between commas, or one item each time that the key is given.
  void Take(const std::string& key, std::vector<std::string>& value);
  template <class T>
  void Take(const std::string& key, std::optional<T>& value) {
    T taken{};
    Take(key, taken);
    if (values_.contains(key)) value = std::move(taken);
  }

  // A setting that nothing took would have no effect, which is an error.
  void RefuseOthers(const std::string& task) const;

 private:
  const std::string* Single(const std::string& key);

  std::string option_;
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> known_;
};

}  // namespace ingot::cli
