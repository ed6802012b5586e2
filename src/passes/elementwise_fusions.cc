// Runs of elementwise operators become one pass over memory.

#include "ops/elementwise.h"
#include "ops/strided.h"
#include "passes/rules.h"

namespace ingot {
namespace {

bool IsStep(const Rewriter& graph, const Node& node) {
  if (graph[node.outputs[0]].dtype != DType::kFloat32) return false;
  if (node.type == "ingot.Elementwise") return true;
  const auto instruction = InstructionNamed(StepName(node));
  const bool is_binary =
      instruction && instruction->opcode <= kernels::Opcode::kLeaky && node.type != "LeakyRelu";
  return instruction && node.inputs.size() == (is_binary ? 2 : 1);
}

// A step that makes less than its reader would be repeated by broadcasting.
const Node* Absorbable(const Rewriter& graph, const Node& reader, ValueId id) {
  const Node* node = graph.Producer(id);
  const Shape& part = graph[id].shape;
  const Shape& whole = graph[reader.outputs[0]].shape;
  const bool is_as_large =
      std::ranges::equal(part, whole, [](const Dim& a, const Dim& b) { return a != 1 || b == 1; });
  return node != nullptr && IsStep(graph, *node) && is_as_large &&
                 graph.Readers(id) == std::ranges::count(reader.inputs, id)
             ? node
             : nullptr;
}

class Program {
 public:
  // An input, or else a step.
  struct Source {
    bool is_input;
    int64_t index;
  };

  explicit Program(Rewriter& graph) : graph_(graph) {}

  Source Input(ValueId id) {
    if (std::ranges::count(inputs_, id) == 0) inputs_.push_back(id);
    return {true, std::ranges::find(inputs_, id) - inputs_.begin()};
  }

  Source Append(const Node& node, std::vector<Source> sources) {
    if (node.type == "LeakyRelu")
      sources.push_back(Input(graph_.Float(node.Float("alpha", 0.01f))));
    if (node.type != "ingot.Elementwise")
      return Step(StepName(node), sources.front(), sources.back());
    const auto operands = node.Ints("operands").value();
    const auto steps = node.Get<std::vector<std::string>>("steps", {});
    for (size_t i = 0; i < steps.size(); ++i)
      sources.push_back(Step(steps[i], sources[operands[2 * i]], sources[operands[2 * i + 1]]));
    return sources.back();
  }

  // kNoValue if the operator cannot take so much.
  ValueId Emit() const {
    if (inputs_.size() > kMostStrided || steps_.size() > kMostElementwiseSteps) return kNoValue;
    std::vector<int64_t> operands;
    for (const Source& source : operands_)
      operands.push_back(source.index + (source.is_input ? 0 : std::ssize(inputs_)));
    return graph_.Emit("ingot.Elementwise", inputs_, {{"steps", steps_}, {"operands", operands}});
  }

 private:
  Source Step(const std::string& name, Source a, Source b) {
    steps_.push_back(name);
    operands_.insert(operands_.end(), {a, b});
    return {false, std::ssize(steps_) - 1};
  }

  Rewriter& graph_;
  std::vector<ValueId> inputs_;
  std::vector<std::string> steps_;
  std::vector<Source> operands_;
};

Replacement Fuse(Rewriter& graph, const Node& node) {
  if (!IsStep(graph, node)) return {};
  for (const ValueId absorbed : node.inputs) {
    const Node* earlier = Absorbable(graph, node, absorbed);
    if (earlier == nullptr) continue;
    Program program(graph);
    std::vector<Program::Source> sources;
    for (const ValueId id : earlier->inputs) sources.push_back(program.Input(id));
    const Program::Source result = program.Append(*earlier, std::exchange(sources, {}));
    for (const ValueId id : node.inputs)
      sources.push_back(id == absorbed ? result : program.Input(id));
    program.Append(node, sources);
    if (const ValueId fused = program.Emit(); fused != kNoValue) return {fused};
  }
  return {};
}

}  // namespace

Rules ElementwiseFusions() { return {{"elementwise-run", {}, Fuse}}; }

}  // namespace ingot
