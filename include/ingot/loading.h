#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ingot/compute.h"

namespace ingot {

struct LoadOptions {
  // The hub's name for it, such as "feature-extraction"; found from the model's files if empty.
  std::string task;
  // "onnx", "pt" for the safetensors checkpoint, a key of the model's manifest, or "auto", which is
  // the only one that falls back from an ONNX file to the checkpoint.
  std::string runtime = "auto";
  // A branch, tag or commit of a hub model; "main" if empty.
  std::string revision;
  // int16 if not given.
  std::optional<Compute> compute;
  // 0 is one for each CPU that the process may use.
  size_t threads = 0;
  // Keeps the time of each operator, for Model::ProfileTable().
  bool profile = false;
  // Stops an embedding model before it pools, for Model::EmbedTokens().
  bool token_states = false;
  // Copies the compiled file in place of mapping it, so that damage to the cache cannot matter.
  bool in_memory = false;
};

struct ModelInfo {
  std::string name;
  std::optional<std::string> revision;  // The commit.
  // The hub's name for it, such as "feature-extraction".
  std::string task;
  std::string runtime;
  std::optional<std::string> fallback;  // Why the ONNX file was not used.
  Compute compute;
  std::string isa;
  size_t threads;
  // The length limit, with special tokens; 0 for a model of images.
  size_t max_tokens;
  // What the manifest in use says of the model, such as its "model_version".
  std::vector<std::pair<std::string, std::string>> identity;
  // What ingot had to assume or change, such as products kept in a higher precision.
  std::vector<std::string> notes;

  // What the model's own files declare. These are not in the JSON.
  std::vector<std::string> labels = {};  // Of its first output, in its order.
  size_t width = 0;                      // Of an embedding,
  size_t dimensions = 0;                 // and how much of that is given by default.
  std::map<std::string, std::string> prompts = {};
  std::string similarity = {};  // "cosine", "dot", "euclidean" or "manhattan".

  bool takes_images() const { return max_tokens == 0; }
  std::string ToJson() const;
};

struct Downloaded {
  ModelInfo model;
  // The folder that was given, or else the snapshot in the cache.
  std::filesystem::path folder;
  // Relative to it.
  std::vector<std::string> files;
};

// Moves the cached branch to the hub's newest commit, fetches what a load with these options needs,
// and checks that it starts. Given a folder, also writes those files there, so that the folder
// loads with no network and no cache.
Downloaded Download(const std::string& name, const LoadOptions& options = {},
                    const std::filesystem::path& folder = {});

}  // namespace ingot
