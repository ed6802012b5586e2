#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "scratch_folder.h"

namespace ingot {

// The bytes of a model, from a graph in ONNX's text syntax.
std::string OnnxFromText(std::string_view graph, int opset = 21);

// Writes each member of `files` as a file of JSON or of text, over a small vocab.txt and
// config.json. A ".safetensors" member maps names to shapes. A ".onnx" member becomes a graph from
// input_ids to last_hidden_state and two logits.
void WriteModel(const ScratchFolder& folder, const Json& files);

// The file with this header and data.
std::string Safetensors(std::string_view header, std::string_view data);

}  // namespace ingot
