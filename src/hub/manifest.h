#pragma once

// A repository's own description of the ways to run it.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "hub/artifact.h"

namespace ingot {

inline constexpr const char* kManifest = "artifact_manifest.json";

// For a family whose exports have known names, the preferred one first.
std::optional<Json> BuiltInManifest(std::string_view model_type);

// The entry that `selector` picks, with its schema read and every path confined. "auto" and "onnx"
// take the key `preferred`, else the first that is ONNX; "auto" then takes the checkpoint.
Artifact ChooseEntry(ModelFiles& files, const Json& manifest, const std::string& selector,
                     const std::string& preferred);

// Drops duplicates, and patterns that ask for whole folders or for checkpoints.
std::vector<std::string> SafePatterns(std::span<const std::string> patterns);
// The paths that match a pattern, other than code and weights: the graph names the data it needs.
std::vector<std::string> Companions(std::span<const std::string> paths,
                                    std::span<const std::string> patterns);

}  // namespace ingot
