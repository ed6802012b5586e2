#pragma once

// Reads ONNX Runtime's view of a graph. Constants stay in the host's memory, so whatever comes from
// here is valid only during the callback that was given the view.

#include <span>
#include <vector>

#include "onnx/importer.h"
#include "onnx/reader.h"
#include "plugin/host.h"

namespace ingot::plugin {

// The dtype is unknown for what cannot cross a partition's edge: containers, strings, and types
// whose numbers differ between releases of the host.
TensorInfo InfoOf(Ort::ConstValueInfo value);
Tensor Borrowed(Ort::ConstValue value);
Tensor ConstantOf(Ort::ConstValueInfo value);

// Empty for one that is left out.
std::vector<std::string> NamesOf(const std::vector<Ort::ConstValueInfo>& values);
Opsets OpsetsOf(Ort::ConstGraph graph);
// Those that are not left out, and the outer values that its subgraphs read.
std::vector<Ort::ConstValueInfo> ValuesRead(Ort::ConstNode node);
// All that the node reads must be defined.
void AddNode(Importer& importer, Ort::ConstNode node);

// With inputs and outputs in the order of the node that the partition was fused into.
OnnxModel ReadPartition(Ort::ConstGraph graph, Ort::ConstNode fused);
// Gives each value of a graph that was read from `view` the type that the host knows for it.
void CopyTypes(Ort::ConstGraph view, Graph& graph);

}  // namespace ingot::plugin
