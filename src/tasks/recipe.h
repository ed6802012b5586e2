#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/container.h"
#include "tasks/calibration.h"
#include "tasks/scores.h"
#include "tasks/task.h"

namespace ingot {

// How to read one output of the graph.
struct Reading {
  std::string output;
  // The size of its last axis; 0 until it is known, and unused where that is the text's length.
  size_t width = 0;
  Scoring scoring = Scoring::kNone;
  std::vector<std::string> labels;
  // Labels that score less are left out.
  std::optional<float> threshold;
};

// All that a model needs beside its graph and tokenizer. It is kept in the compiled file, so that a
// later load reads none of the model's own files.
struct Recipe {
  Task task = Task::kEmbed;
  std::string runtime;
  std::optional<std::string> fallback;
  std::vector<std::pair<std::string, std::string>> identity;
  std::vector<std::string> notes;

  std::string tokenizer_folder;
  size_t most_tokens = 0;
  // How many tokens on each side can affect a token's outputs, if that is proved to be bounded.
  std::optional<size_t> reach;
  bool lower_case = false;
  std::map<std::string, std::string> prompts;
  std::optional<std::string> default_prompt;
  std::string similarity = "cosine";

  // Of a model of images: what its Preprocessor is made from, as JSON.
  std::string preprocessor;

  std::vector<Reading> readings;  // One for each output.
  std::string pooling;            // Its mode, if ingot added it to the graph.
  bool token_states = false;
  bool normalize = false;
  std::optional<size_t> dimensions;
  int64_t mask_id = -1;
  std::string mask_token;
  // Only of a model whose spans are decoded by Viterbi.
  std::optional<TransitionBiases> transitions;

  // Files do not always tell a cross-encoder from another classifier with one label.
  bool classifies_by_one_score() const {
    return task == Task::kClassify && readings.size() == 1 && readings[0].width == 1;
  }

  static Recipe Load(const Container& container);
  void Save(Container& container) const;
};

// Which label of an NLI model means entailment, if one does.
std::optional<size_t> EntailmentLabel(const std::vector<std::string>& labels);

}  // namespace ingot
