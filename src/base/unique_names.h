#pragma once

#include <string>
#include <unordered_map>

namespace ingot {

class UniqueNames {
 public:
  // `wish` if it is free, else the first free one of wish_1, wish_2 and so on.
  std::string Take(const std::string& wish) {
    std::string name = wish;
    while (!clashes_.try_emplace(name, 0).second) {
      name = wish + "_" + std::to_string(++clashes_[wish]);
    }
    return name;
  }

 private:
  std::unordered_map<std::string, size_t> clashes_;
};

}  // namespace ingot
