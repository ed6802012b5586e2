// A compiled file that someone else made, with checksums that are right: the one of a build's
// folder, or the payload of an EPContext node. A seed is the folder or the ONNX file to compile.

#include "base/packed_json.h"
#include "compile/compile.h"
#include "compile/graph_file.h"
#include "json_mutator.h"
#include "onnx_mutator.h"
#include "plugin/payload.h"
#include "runtime/plan.h"
#include "small_models.h"
#include "tasks/load.h"
#include "tasks/precompiled.h"
#include "trials.h"

namespace ingot::fuzz {
namespace {

constexpr std::string_view kMagic = "ingot";

Container ContainerOf(std::string_view input) {
  if (input.starts_with(kMagic)) return Container::Parse(AsBytes(input));
  Chance chance(input.size());
  const Compute compute = chance.Pick(std::array{Compute::kFp32, Compute::kInt16, Compute::kInt8});
  if (!input.starts_with('{'))
    return plugin::CompiledPayload(ReadOnnx(AsBytes(input)), compute, "");
  const ScratchFolder folder;
  WriteModel(folder, ParseJson(input));
  ModelFiles files(folder.path(), "");
  return Load(files, {.compute = compute}, CallingThread(), CacheUse::kWriteOnly).compiled;
}

void Run(const Plan& plan) {
  std::vector<Tensor> inputs;
  for (const Graph::Port& input : plan.graph().inputs) {
    const Value& value = plan.graph().values[input.value];
    std::vector<int64_t> shape;
    for (const Dim& size : value.shape) shape.push_back(size.is_concrete() ? size.value() : 3);
    inputs.push_back(Filled(value.dtype, shape));
  }
  Read(plan.Run(CallingThread(), inputs));
}

void LoadFromFolder(Container compiled) {
  WriteModel(Scratch(), Json::object());
  StampPrecompiled(ModelFiles(Scratch().path(), ""), Compute::kInt16, compiled);
  Scratch().Write(kPrecompiledFile, compiled.Serialize());
  UseEveryWay(Model(Scratch().path(), {.threads = 1}));
}

// Mostly a node or its attributes, which a blind descent would seldom reach.
Json& PartOf(Json& graph, Chance& chance) {
  const Json::json_pointer nodes("/nodes");
  if (!graph.contains(nodes) || graph[nodes].empty() || chance.OneIn(4)) return graph;
  const auto node = nodes / chance.Below(graph[nodes].size());
  for (const auto& part : {node / 3 / chance.Below(10) / 2, node / 3 / chance.Below(3) / 2, node}) {
    if (graph.contains(part) && !chance.OneIn(4)) return graph[part];
  }
  return graph;
}

std::string MutatedSection(std::string_view name, std::string_view bytes, Chance& chance) {
  if (name == "onnx") return MutatedOnnx(bytes, chance);
  if (name.starts_with("tensor") || chance.OneIn(20)) {
    std::string changed = MutatedBytes(bytes);
    if (!chance.OneIn(4)) changed.resize(bytes.size());
    return changed;
  }
  Json document;
  if (!Try([&] { document = UnpackJson(bytes); })) return MutatedBytes(bytes);
  Mutate(PartOf(document, chance), chance);
  return PackJson(document);
}

}  // namespace

void Take(std::string_view input) {
  const Container compiled = ContainerOf(input);
  if (compiled.Has("recipe")) return LoadFromFolder(compiled);
  Try([&] { Run(Plan(LoadGraph(compiled))); });
  Run(Plan(Expanded(CallingThread(), plugin::SourceOf(compiled).graph)));
}

std::string Mutated(std::string_view input, Chance& chance) {
  Container compiled;
  if (!Try([&] { compiled = ContainerOf(input); })) return std::string(kMagic);
  if (input.starts_with(kMagic) && chance.OneIn(30)) return MutatedBytes(input);
  std::string name =
      chance.Pick(std::array<std::string, 7>{"graph", "graph", "recipe", "recipe", "onnx", "graph",
                                             fmt::format("tensor {}", chance.Below(12))});
  if (!compiled.Has(name)) name = "graph";
  if (compiled.Has(name)) compiled.Keep(name, MutatedSection(name, compiled.Text(name), chance));
  return compiled.Serialize();
}

}  // namespace ingot::fuzz
