#pragma once

// Options by the names of Python's keywords, however a front spells their values.

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ingot/tasks.h"

namespace ingot {

class Keywords {
 public:
  // What differs between the fronts.
  struct Customs {
    Offsets offsets = Offsets::kCodePoints;  // Unless a keyword says otherwise.
    bool takes_paths = false;
  };

  explicit Keywords(Customs customs) : customs_(customs) {}
  virtual ~Keywords() = default;

  // Each sets the field if the key was given. T is a bool, a size_t, a string or a list of strings.
  template <class T>
  void Take(const std::string& key, T& field) {
    Read(key, &field);
  }
  template <class T>
  void Take(const std::string& key, std::optional<T>& field) {
    if (T value{}; Read(key, &value)) field = std::move(value);
  }
  void Take(const std::string& key, std::optional<std::filesystem::path>& field);
  void Take(const std::string& key, Offsets& field);
  // For a field that is made from a string.
  void Take(const std::string& key, auto& field, const auto& parse) {
    if (std::string name; Read(key, &name)) field = parse(name);
  }

  // The files that the options taken so far name.
  const std::vector<std::filesystem::path>& files() const { return files_; }

 protected:
  using Target = std::variant<bool*, size_t*, std::string*, std::vector<std::string>*>;
  // Whether the key was given. A value of another type is a usage error.
  virtual bool Read(const std::string& key, Target target) = 0;

 private:
  Customs customs_;
  std::vector<std::filesystem::path> files_;
};

// Those of the typed methods, each in its task's file.
void TakeKeywords(Keywords& given, EmbedOptions& options);
void TakeKeywords(Keywords& given, RerankOptions& options);
void TakeKeywords(Keywords& given, ClassifyOptions& options);
void TakeKeywords(Keywords& given, EntityOptions& options);
void TakeKeywords(Keywords& given, RedactOptions& options);
void TakeKeywords(Keywords& given, AnswerOptions& options);

template <class Options>
Options Taken(Keywords& given) {
  Options options;
  TakeKeywords(given, options);
  return options;
}

}  // namespace ingot
