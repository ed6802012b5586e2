#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hub/artifact.h"
#include "hub/model_files.h"
#include "tasks/recipe.h"
#include "text/tokenizer.h"

namespace ingot {

// An entry of modules.json.
struct Module {
  std::string kind;  // The name of its class, as in "Pooling".
  std::string folder;
};

// What a model's small files say of it, whichever artifact runs. Absent files are empty objects.
struct Description {
  explicit Description(ModelFiles& model_files);

  // The task that the model was made for, if its files tell.
  std::optional<Task> OwnTask() const;
  // Empty if the config names none.
  std::vector<std::string> Labels() const;
  Scoring ScoringFor(Task task, size_t labels) const;
  // `asked` is the user's choice.
  Task TaskFor(const Artifact& artifact, std::optional<Task> asked) const;
  // The task, and then the preprocessor, or the length limit and the prompts.
  Recipe StartRecipe(const Artifact& artifact, std::optional<Task> asked,
                     const Json& tokenizer_config) const;
  void FindMask(const Artifact& artifact, const Json& tokenizer_config, const Tokenizer& tokenizer,
                Recipe& recipe) const;

  ModelFiles& files;
  // Of the config, the checkpoint and the tokenizer.
  std::string folder;
  Json config;
  // These are sentence-transformers' own: the modules after the Transformer, the Transformer's
  // settings, and those of the whole.
  std::vector<Module> modules;
  Json transformer = Json::object();
  Json library = Json::object();
  bool token_states = false;  // Whether the user asked for them in place of an embedding.
};

// The tokenizer's files in the folder `home` of a model.
TokenizerFiles FetchTokenizer(ModelFiles& files, const std::string& home);

}  // namespace ingot
