#pragma once

// A repository's own description of the ways to run it.

#include <span>
#include <string>
#include <vector>

#include "hub/artifact.h"

namespace ingot {

inline constexpr const char* kManifest = "artifact_manifest.json";

// The entry that `selector` picks, with its schema read and every path confined. Under "auto", the
// checkpoint if no entry is ONNX.
Artifact ChooseEntry(ModelFiles& files, const std::string& selector);

// Drops duplicates, and patterns that ask for whole folders or for checkpoints.
std::vector<std::string> SafePatterns(std::span<const std::string> patterns);
// The paths that match a pattern, other than code and weights: the graph names the data it needs.
std::vector<std::string> Companions(std::span<const std::string> paths,
                                    std::span<const std::string> patterns);

}  // namespace ingot
