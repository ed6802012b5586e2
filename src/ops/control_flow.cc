// Operators that run subgraphs.

#include "ops/control_flow.h"

#include "graph/tensors.h"
#include "ops/containers.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

// Without elements, and without symbols that could tie it to another value.
Operand Loose(const Operand& operand) { return Common(operand, operand); }

void AppendViews(Inputs in, size_t first, size_t end, Tensors& tensors) {
  for (size_t i = first; i < end; ++i) tensors.push_back(in[i].View());
}

bool IsTrue(const Operand& condition) {
  const std::optional<double> number = condition.Number();
  if (!number) throw DataError("a condition must be one bool, but is {}", condition);
  return *number != 0;
}

// A subgraph, and the same ready to run.
struct Branch {
  Subgraph graph;
  Body run = {};

  Branch(const Node& node, std::string_view key) : graph(node.Get<Subgraph>(key, {})) {}

  const Value& Output(size_t index) const { return graph->values[graph->outputs[index].value]; }

  void Require(size_t inputs, size_t least_outputs) const {
    if (graph->inputs.size() == inputs && graph->outputs.size() >= least_outputs) return;
    throw DataError("the subgraph has {} inputs and {} outputs, but needs {} and at least {}",
                    graph->inputs.size() - graph->captures, graph->outputs.size(),
                    inputs - graph->captures, least_outputs);
  }

  // What an output gives over all turns.
  Operand Stacked(size_t output, int64_t axis) const {
    Operand all = Loose(Output(output));
    if (all.known())
      all.shape.insert(all.shape.begin() + Axis(axis, all.rank() + 1), Dim::Unknown());
    return all;
  }

  Tensor Stack(Threads& threads, size_t output, int64_t axis, const Tensors& turns) const {
    if (!turns.empty()) return Joined(threads, turns, axis, /*on_new_axis=*/true);
    const Operand all = Stacked(output, axis);
    if (!all.known()) throw RunError("the body never ran, so the type of an output is not known");
    std::vector<int64_t> shape;
    for (const Dim& dim : all.shape) shape.push_back(dim.is_concrete() ? dim.value() : 0);
    return {all.dtype, shape};
  }
};

void SetType(Outputs out, size_t index, const Operand& type) {
  if (out.Find(index) != nullptr) out[index] = type;
}

struct If {
  Branch yes, no;

  explicit If(const Node& node) : yes(node, "then_branch"), no(node, "else_branch") {}
  void PlanBodies(BodyPlanner plan) {
    for (Branch* branch : {&yes, &no}) branch->run = plan(*branch->graph);
  }
  void Infer(Inputs in, Outputs out) const {
    for (const Branch* branch : {&yes, &no}) branch->Require(in.size() - 1, out.size());
    for (size_t i = 0; i < out.size(); ++i) SetType(out, i, Common(yes.Output(i), no.Output(i)));
  }
  Tensors Make(Threads& threads, Inputs in) const {
    Tensors inputs;
    AppendViews(in, 1, in.size(), inputs);
    return (IsTrue(in[0]) ? yes : no).run(threads, inputs);
  }
};

// A model from a stranger must not hold its process for ever, so a loop and all within it share one
// count of turns. One of these lives while a loop runs.
class Turns {
 public:
  Turns() {
    if (open_++ == 0) taken_ = 0;
  }
  ~Turns() { --open_; }

  static void Take() {
    constexpr int64_t kMostTurns = 10'000'000;
    if (++taken_ > kMostTurns)
      throw RunError("a loop, with those inside it, may take at most {} turns", kMostTurns);
  }

 private:
  static inline thread_local int open_ = 0;
  static inline thread_local int64_t taken_ = 0;
};

struct Repeater {
  Branch body;

  explicit Repeater(const Node& node) : body(node, "body") {}
  void PlanBodies(BodyPlanner plan) {
    body.run = [run = plan(*body.graph)](Threads& threads, std::span<const Tensor> inputs) {
      Turns::Take();
      return run(threads, inputs);
    };
  }
};

// Inputs: the most turns, the condition, the variables. The body takes the turn's number first.
struct Loop : Repeater {
  using Repeater::Repeater;

  static size_t Variables(const Graph& graph, Inputs in) {
    return std::max(in.size() - graph.captures, size_t{2}) - 2;
  }
  // Of the turn's number or the condition: a scalar, unless the body declares a vector.
  static std::vector<int64_t> ShapeOf(const Graph& graph, size_t input) {
    const bool is_vector =
        input < graph.inputs.size() && graph.values[graph.inputs[input].value].rank() == 1;
    return std::vector<int64_t>(is_vector ? 1 : 0, 1);
  }
  void Infer(Inputs in, Outputs out) const {
    const size_t variables = Variables(*body.graph, in);
    body.Require(2 + variables + body.graph->captures, 1 + std::max(variables, out.size()));
    for (size_t i = 0; i < out.size(); ++i) {
      SetType(out, i,
              i < variables ? Common(in[2 + i], body.Output(1 + i)) : body.Stacked(1 + i, 0));
    }
  }
  Tensors Make(Threads& threads, Inputs in) const {
    const Turns counting;
    const size_t variables = Variables(*body.graph, in);
    if (in.Find(0) != nullptr) RequireOne(in[0], "the trip count");
    const int64_t turns = in.Find(0) != nullptr ? IntsOf(in[0])[0] : INT64_MAX;
    const bool has_condition = in.Find(1) != nullptr;
    const auto condition = [&](bool holds) {
      Tensor flag(DType::kBool, ShapeOf(*body.graph, 1));
      *Operand::Of(flag).as<bool>() = holds;
      return flag;
    };
    Tensors inputs{Tensor(), condition(!has_condition || IsTrue(in[1]))};
    AppendViews(in, 2, in.size(), inputs);
    std::vector<Tensors> scans(body.graph->outputs.size() - 1 - variables);
    for (int64_t turn = 0; turn < turns && IsTrue(Operand::Of(inputs[1])); ++turn) {
      inputs[0] = MakeTensor<int64_t>(ShapeOf(*body.graph, 0), {&turn, 1});
      const Tensors results = body.run(threads, inputs);
      inputs[1] = condition(IsTrue(Operand::Of(results[0])));
      std::copy_n(results.begin() + 1, variables, inputs.begin() + 2);
      for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[1 + variables + i]);
    }
    Tensors outputs;
    for (size_t i = 0; i < variables; ++i) outputs.push_back(Operand::Of(inputs[2 + i]).Copy());
    for (size_t i = 0; i < scans.size(); ++i)
      outputs.push_back(body.Stack(threads, 1 + variables + i, 0, scans[i]));
    return outputs;
  }
};

// Inputs: the states, then the tensors that are scanned. In opset 8, lengths come first and all
// have a batch axis, over which the scan is repeated.
struct Scan : Repeater {
  using List = std::vector<int64_t>;

  size_t batched;
  size_t scanned;
  List input_axes, input_reversed, output_axes, output_reversed;

  explicit Scan(const Node& node)
      : Repeater(node),
        batched(node.opset < 9 ? 1 : 0),
        scanned(node.Int("num_scan_inputs")),
        input_axes(node.Get<List>("scan_input_axes", List())),
        input_reversed(
            node.Get<List>(batched != 0 ? "directions" : "scan_input_directions", List())),
        output_axes(node.Get<List>("scan_output_axes", List())),
        output_reversed(node.Get<List>("scan_output_directions", List())) {
    if (batched != 0 && node.input(0) != kNoValue)
      throw DataError("sequence_lens is not supported");
  }
  static int64_t At(const List& list, size_t index) {
    return index < list.size() ? list[index] : 0;
  }

  size_t States(const Graph& graph, Inputs in) const {
    const size_t given = in.size() - graph.captures;
    if (scanned == 0 || scanned > given || batched > given - scanned)
      Node::RefuseAttribute("num_scan_inputs", "does not fit the inputs");
    return given - batched - scanned;
  }
  void Infer(Inputs in, Outputs out) const {
    const size_t states = States(*body.graph, in);
    body.Require(in.size() - batched, std::max(states, out.size()));
    for (size_t i = 0; i < out.size(); ++i) {
      SetType(out, i,
              batched != 0 ? Operand()
              : i < states ? Common(in[i], body.Output(i))
                           : body.Stacked(i, At(output_axes, i - states)));
    }
  }

  Tensors ScanOnce(Threads& threads, Tensors inputs, size_t states) const {
    std::vector<Tensors> slices;
    for (size_t i = 0; i < scanned; ++i) {
      slices.push_back(Unstacked(threads, inputs[states + i], At(input_axes, i)));
      if (At(input_reversed, i) != 0) std::ranges::reverse(slices[i]);
      Agreed(std::ssize(slices[i]), std::ssize(slices[0]), "the lengths of the scanned inputs");
    }
    std::vector<Tensors> scans(body.graph->outputs.size() - states);
    for (size_t turn = 0; turn < slices[0].size(); ++turn) {
      for (size_t i = 0; i < scanned; ++i) inputs[states + i] = slices[i][turn];
      const Tensors results = body.run(threads, inputs);
      std::copy_n(results.begin(), states, inputs.begin());
      for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[states + i]);
    }
    Tensors outputs;
    for (size_t i = 0; i < states; ++i) outputs.push_back(Operand::Of(inputs[i]).Copy());
    for (size_t i = 0; i < scans.size(); ++i) {
      if (At(output_reversed, i) != 0) std::ranges::reverse(scans[i]);
      outputs.push_back(body.Stack(threads, states + i, At(output_axes, i), scans[i]));
    }
    return outputs;
  }

  Tensors Make(Threads& threads, Inputs in) const {
    const Turns counting;
    const size_t states = States(*body.graph, in);
    Tensors inputs;
    AppendViews(in, batched, in.size(), inputs);
    if (batched == 0) return ScanOnce(threads, inputs, states);
    std::vector<Tensors> items;
    for (size_t i = 0; i < states + scanned; ++i) {
      items.push_back(Unstacked(threads, inputs[i], 0));
      Agreed(std::ssize(items[i]), std::ssize(items[0]), "the batch sizes");
    }
    std::vector<Tensors> results(body.graph->outputs.size());
    for (size_t item = 0; item < items[0].size(); ++item) {
      for (size_t i = 0; i < items.size(); ++i) inputs[i] = items[i][item];
      const Tensors once = ScanOnce(threads, inputs, states);
      for (size_t i = 0; i < once.size(); ++i) results[i].push_back(once[i]);
    }
    Tensors outputs;
    for (const Tensors& parts : results)
      outputs.push_back(Joined(threads, parts, 0, /*on_new_axis=*/true));
    return outputs;
  }
};

// The body takes an item of each sequence, and each tensor whole.
struct SequenceMap : Repeater {
  using Repeater::Repeater;

  void Infer(Inputs in, Outputs out) const {
    body.Require(in.size(), out.size());
    for (size_t i = 0; i < out.size(); ++i)
      SetType(out, i, ContainerOf(DType::kSequence, body.Output(i)));
  }
  Tensors Make(Threads& threads, Inputs in) const {
    const Turns counting;
    RequireSequence(in[0]);
    Tensors inputs;
    AppendViews(in, 0, in.size(), inputs);
    std::vector<Tensors> results(body.graph->outputs.size());
    for (size_t item = 0; item < in[0].count(); ++item) {
      for (size_t i = 0; i < in.size() - body.graph->captures; ++i) {
        if (in[i].dtype != DType::kSequence) continue;
        Agreed(in[i].shape[0], in[0].shape[0], "the lengths of the sequences");
        inputs[i] = in[i].as<Tensor>()[item];
      }
      const Tensors once = body.run(threads, inputs);
      for (size_t i = 0; i < once.size(); ++i) results[i].push_back(once[i]);
    }
    Tensors outputs;
    for (Tensors& items : results) outputs.push_back(Tensor::Sequence(std::move(items)));
    return outputs;
  }
};

}  // namespace

Operand Common(const Operand& a, const Operand& b) {
  if (a.dtype != b.dtype || a.rank() != b.rank()) return {};
  Operand both{a.dtype, a.shape};
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    if (!a.shape[axis].is_concrete() || a.shape[axis] != b.shape[axis])
      both.shape[axis] = Dim::Unknown();
  }
  // What is in an empty container does not matter.
  const Operand& first = a.rank() == 1 && a.shape[0] == 0 ? b : a;
  const Operand& second = b.rank() == 1 && b.shape[0] == 0 ? a : b;
  if (first.item_dtype == second.item_dtype && first.item_rank == second.item_rank) {
    both.item_dtype = first.item_dtype;
    both.item_rank = first.item_rank;
  }
  return both;
}

BodyInputs InputsOfBody(const Node& node, const Graph& body, Inputs in) {
  BodyInputs inputs;
  const size_t given = in.size() - body.captures;
  if (node.type == "Loop") {
    inputs = {{{DType::kInt64}, {DType::kBool}}, Loop::Variables(body, in), 2, 1};
    for (size_t i = 0; i < 2; ++i) {
      if (!Loop::ShapeOf(body, i).empty()) inputs.types[i].shape = {1};
    }
    for (size_t i = 2; i < given; ++i) inputs.types.push_back(Loose(in[i]));
  } else if (node.type == "Scan") {
    const Scan scan(node);
    inputs.carried = scan.States(body, in);
    for (size_t i = 0; i + scan.batched < given; ++i) {
      Operand& type = inputs.types.emplace_back(scan.batched != 0 ? Operand() : Loose(in[i]));
      if (i >= inputs.carried && type.known())
        type.shape.erase(type.shape.begin() +
                         Axis(Scan::At(scan.input_axes, i - inputs.carried), type.rank()));
    }
  } else if (node.type == "SequenceMap") {
    for (size_t i = 0; i < given; ++i)
      inputs.types.push_back(in[i].dtype == DType::kSequence ? ItemOf(in[i]) : Loose(in[i]));
  }
  for (size_t i = given; i < in.size(); ++i) {
    inputs.types.push_back(
        {in[i].dtype, in[i].shape, nullptr, nullptr, in[i].item_dtype, in[i].item_rank});
  }
  if (inputs.types.size() != body.inputs.size() ||
      inputs.first_result + inputs.carried > body.outputs.size())
    throw DataError("the subgraph's inputs and outputs do not match the node's");
  return inputs;
}

void AddControlFlow(Registry& registry) {
  constexpr Traits kTraits{.takes_containers = true, .takes_halves = true};
  registry.Add<If>("If", kTraits);
  registry.Add<Loop>("Loop", kTraits);
  registry.Add<Scan>("Scan", kTraits);
  registry.Add<SequenceMap>("SequenceMap", kTraits);
}

}  // namespace ingot
