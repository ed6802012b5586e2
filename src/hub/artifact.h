#pragma once

// Which of a model's files to run.

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ingot {

class ModelFiles;

// An item of a manifest entry's "decode" list.
struct DeclaredHead {
  std::string output;
  std::string activation;
  std::vector<std::string> labels;
  std::optional<float> threshold;
};

// An ONNX file or the checkpoint, and what a manifest says of it.
struct Artifact {
  std::string runtime = "pt";  // The manifest's key, "onnx" or "pt".
  std::string graph;           // Empty for the checkpoint.
  // Whether it was chosen only for its name, which then promised full precision.
  bool must_be_exact = false;

  // Whether it names the decoder of models that are taught a label for every token.
  bool labels_every_token = false;

  // Each of these may be empty.
  std::string task;
  std::optional<std::string> tokenizer_folder;
  std::optional<size_t> most_tokens;
  std::vector<std::string> outputs;
  std::vector<DeclaredHead> heads;
  std::string python_decoder;         // Never fetched, and never run.
  std::vector<std::string> patterns;  // Of files that belong with it.
  std::vector<std::pair<std::string, std::string>> identity;
  std::vector<std::string> notes;
};

// "auto", "onnx", "pt" or a manifest's key, from any spelling or alias of it.
std::string RuntimeSelector(std::string_view spelling);

// Fetches no weights. Only "auto" gives the checkpoint for want of anything else. Without
// `export_fits`, it prefers the checkpoint to an ONNX file that no manifest names.
Artifact ChooseArtifact(ModelFiles& files, const std::string& selector, std::string_view model_type,
                        bool export_fits);

// Whether there are safetensors in `folder`, and the fetched files that hold them.
bool HasCheckpoint(ModelFiles& files, const std::string& folder);
std::vector<std::string> CheckpointFiles(ModelFiles& files, const std::string& folder);

}  // namespace ingot
