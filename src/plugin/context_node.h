#pragma once

// The EPContext nodes of a model that was compiled ahead of time.

#include <filesystem>

#include "base/container.h"
#include "plugin/host.h"
#include "plugin/settings.h"

namespace ingot::plugin {

bool IsOurContext(Ort::ConstNode node);

// Unless the payload is embedded, writes it beside the model that the host is about to write.
// `source` is the path of the model that is being compiled, if it has one.
Ort::Node MakeContextNode(Ort::ConstNode fused, const Container& payload,
                          const ContextSettings& settings, const std::filesystem::path& source);

// `model` is the path of the model that holds the node, if it has one.
Container ReadContextNode(Ort::ConstNode node, const ContextSettings& settings,
                          const std::filesystem::path& model);

}  // namespace ingot::plugin
