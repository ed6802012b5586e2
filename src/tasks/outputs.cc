#include "tasks/outputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/json_text.h"
#include "ops/operator.h"
#include "tasks/sentence_modules.h"

namespace ingot {
namespace {

using Names = std::initializer_list<std::string_view>;

std::string Describe(const Graph& graph) {
  std::vector<std::string> outputs;
  outputs.reserve(graph.outputs.size());
  for (const auto& [name, id] : graph.outputs) {
    outputs.push_back(fmt::format("{} {}", name, static_cast<const Operand&>(graph.values[id])));
  }
  return fmt::format("{}", fmt::join(outputs, ", "));
}

// An output whose shape is not known yet may have any rank; the warm-up settles it.
bool MayHaveRank(const Graph& graph, const Graph::Port& port, size_t rank) {
  return !graph.values[port.value].known() || graph.values[port.value].rank() == rank;
}

const Graph::Port* Named(const Graph& graph, Names names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(graph.outputs, name, &Graph::Port::name);
    if (found != graph.outputs.end()) return &*found;
  }
  return nullptr;
}

// One of `names`, else the only output of that rank whose name does not say it is something else.
const Graph::Port* Find(const Graph& graph, Names names, size_t rank) {
  if (const auto* named = Named(graph, names); named != nullptr) {
    return MayHaveRank(graph, *named, rank) ? named : nullptr;
  }
  const auto fits = [&](const Graph::Port& port) {
    const Names kTaken{
        "logits",           "start_logits",  "end_logits",        "last_hidden_state",
        "token_embeddings", "pooler_output", "sentence_embedding"};
    return MayHaveRank(graph, port, rank) && std::ranges::count(kTaken, port.name) == 0;
  };
  if (std::ranges::count_if(graph.outputs, fits) != 1) return nullptr;
  return &*std::ranges::find_if(graph.outputs, fits);
}

Graph::Port Required(const Graph& graph, const Graph::Port* port, std::string_view what) {
  if (port != nullptr) return *port;
  throw DataError("the graph has no output {}; it has {}", what, Describe(graph));
}

// 0 if only a run will tell.
size_t Width(const Graph& graph, ValueId id) {
  const Value& value = graph.values[id];
  const bool is_known = value.known() && value.rank() > 0 && value.shape.back().is_concrete();
  return is_known ? value.size(value.rank() - 1) : 0;
}

void KeepListed(Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::vector<Graph::Port> kept;
  kept.reserve(names.size());
  for (const std::string& name : names) {
    kept.push_back(Required(graph, Named(graph, {name}), fmt::format("{:?}", name)));
  }
  graph.outputs = std::move(kept);
}

Error NeedsDecodeBlock(const Graph& graph, const Artifact& artifact) {
  Json heads = Json::array();
  for (const auto& [name, id] : graph.outputs) {
    heads.push_back({{"output", name},
                     {"activation", "softmax"},
                     {"labels", {fmt::format("its {} labels, in order", Width(graph, id))}}});
  }
  const std::string cause =
      artifact.python_decoder.empty()
          ? "the graph's outputs do not match id2label in config.json"
          : fmt::format("the only decoder is {}, and ingot never runs a repository's code",
                        artifact.python_decoder);
  return DataError(
      "{}. Add this to the runtime {:?} in artifact_manifest.json, with each head's labels and its "
      "activation (softmax, sigmoid or none): \"decode\": {}",
      cause, artifact.runtime, Dump(heads));
}

Graph::Port Embedding(const Description& model, Graph& graph, Recipe& recipe) {
  recipe.normalize = !model.modules.empty() && model.modules.back().kind == "Normalize";
  const Graph::Port* states = Find(graph, {"token_embeddings", "last_hidden_state"}, 3);
  recipe.token_states = model.token_states;
  if (recipe.token_states) return Required(graph, states, "of token states");
  const Graph::Port* pooled = states != nullptr ? Named(graph, {"sentence_embedding"})
                                                : Find(graph, {"sentence_embedding"}, 2);
  if (pooled != nullptr &&
      (states == nullptr || model.modules.empty() || !HasModuleWeights(model))) {
    return *pooled;
  }
  const ValueId tokens = Required(graph, states, "of token states or of embeddings").value;
  return {"embedding", AddSentenceModules(model, graph, tokens, recipe)};
}

// What transformers calls the pooled output. An export without it is pooled as most families do it.
Graph::Port ImageEmbedding(const Description& model, Graph& graph, Recipe& recipe) {
  const Graph::Port* named = Named(graph, {"image_embeds", "pooler_output", "last_hidden_state"});
  if (named == nullptr) named = Find(graph, {}, 2);
  auto [name, id] = Required(graph, named, "of embeddings or of hidden states");
  const size_t rank = graph.values[id].rank();
  if (name == "last_hidden_state" && rank > 2) {
    const bool has_class_token =
        rank == 3 && !Config(model.config).Text("model_type", "").starts_with("swin");
    id = has_class_token ? graph.Emit("Gather", {id, graph.Int(0)}, {{"axis", 1}})
         : rank == 3     ? graph.Emit("ReduceMean", {id, graph.Ints({1})})
                         : graph.Emit("GlobalAveragePool", {id});
    recipe.notes.push_back(fmt::format("the export has no pooled output, so an embedding is the {}",
                                       has_class_token ? "first token" : "mean of its states"));
  }
  return {name, graph.Emit("Flatten", {id})};
}

Reading BuiltInHead(const Description& model, const Artifact& artifact, const Graph& graph,
                    Recipe& recipe) {
  const size_t rank = HeadOf(recipe.task) == Head::kToken ? 3 : 2;
  const Graph::Port* found = Find(graph, {"logits"}, rank);
  std::vector<std::string> labels = model.Labels();
  const size_t width = found != nullptr ? Width(graph, found->value) : 0;
  const bool matches =
      found != nullptr && !labels.empty() && (width == labels.size() || width == 0);
  const auto is_head = [&](const Graph::Port& port) { return MayHaveRank(graph, port, rank); };
  if (!artifact.python_decoder.empty()) {
    if (!matches || graph.outputs.size() != 1) throw NeedsDecodeBlock(graph, artifact);
    recipe.notes.push_back(fmt::format("the built-in decoder stands in for {}, which is not run",
                                       artifact.python_decoder));
  } else if (std::ranges::count_if(graph.outputs, is_head) > 1 && found == nullptr) {
    throw NeedsDecodeBlock(graph, artifact);
  }
  const Graph::Port port =
      Required(graph, found, fmt::format("of logits for {}", Name(recipe.task)));
  if (!matches && !labels.empty()) {
    if (!artifact.graph.empty()) throw NeedsDecodeBlock(graph, artifact);
    throw DataError("id2label names {} labels, but the checkpoint has {}", labels.size(), width);
  }
  // transformers saves no id2label that is its own default.
  while (labels.size() < width) labels.push_back(fmt::format("LABEL_{}", labels.size()));
  return {port.name, labels.size(), model.ScoringFor(recipe.task, labels.size()), labels};
}

std::vector<Graph::Port> Labelled(const Description& model, const Artifact& artifact,
                                  const Graph& graph, Recipe& recipe) {
  for (const DeclaredHead& head : artifact.heads) {
    recipe.readings.push_back({head.output, head.labels.size(), ParseScoring(head.activation),
                               head.labels, head.threshold});
  }
  if (artifact.heads.empty()) recipe.readings = {BuiltInHead(model, artifact, graph, recipe)};
  std::vector<Graph::Port> ports;
  for (const Reading& reading : recipe.readings) {
    ports.push_back(
        Required(graph, Named(graph, {reading.output}), fmt::format("{:?}", reading.output)));
    if (reading.labels.empty()) throw DataError("the output {:?} has no labels", reading.output);
  }
  const std::vector<std::string>& labels = recipe.readings[0].labels;
  if (recipe.task != Task::kClassify && recipe.task != Task::kClassifyImages && ports.size() > 1) {
    throw DataError("{} takes one head, but there are {}", Name(recipe.task), ports.size());
  }
  if ((recipe.task == Task::kRerank || recipe.task == Task::kZeroShot) &&
      recipe.readings[0].threshold) {
    throw DataError("{} scores all that it is given, so it takes no threshold", Name(recipe.task));
  }
  if (recipe.task == Task::kRerank && labels.size() != 1) {
    throw DataError("text-ranking needs one score, but the model has {} labels", labels.size());
  }
  if (recipe.task == Task::kZeroShot && !EntailmentLabel(labels)) {
    throw DataError("zero-shot-classification needs a label \"entailment\", but they are {}",
                    labels);
  }
  return ports;
}

Graph::Port StartsAndEnds(Graph& graph) {
  const ValueId starts = Required(graph, Named(graph, {"start_logits"}), "start_logits").value;
  const ValueId ends = Required(graph, Named(graph, {"end_logits"}), "end_logits").value;
  return {"logits", graph.Emit("Concat", {starts, ends}, {{"axis", 0}})};
}

// Whether each row of the node's output depends only on that row of its first input.
bool IsRowByRow(const Graph& graph, const Node& node) {
  const OperatorKind* kind = FindOperator(node.type);
  if (kind == nullptr || node.outputs.size() != 1 || node.input(0) == kNoValue ||
      graph.values[node.inputs[0]].rank() != 3) {
    return false;
  }
  const Traits& traits = kind->traits;
  return (traits.elementwise || (traits.row_inputs != 0 && node.Int("axis", -1) == -1)) &&
         std::ranges::all_of(node.inputs | std::views::drop(1), [&](ValueId id) {
           return id == kNoValue || (graph.values[id].is_constant() &&
                                     (!traits.elementwise || graph.values[id].rank() <= 1));
         });
}

// The vocabulary's product costs a third of a small encoder, so the masked rows are picked before
// it, as early as the graph allows.
Graph::Port MaskedRows(Graph& graph, int64_t mask_id) {
  Graph::Port output = Required(graph, Find(graph, {"logits"}, 3), "of logits for fill-mask");
  graph.outputs = {output};
  graph.RemoveUnused();
  std::vector<Node> tail;
  ValueId rows = output.value;
  while (!graph.nodes.empty() && graph.nodes.back().outputs[0] == rows &&
         IsRowByRow(graph, graph.nodes.back())) {
    rows = tail.emplace_back(std::move(graph.nodes.back())).inputs[0];
    graph.nodes.pop_back();
  }
  const ValueId ids = graph.Emit("Squeeze", {graph.inputs[0].value, graph.Ints({0})});
  rows =
      graph.Emit("Compress", {rows, graph.Emit("Equal", {ids, graph.Int(mask_id)})}, {{"axis", 1}});
  (tail.empty() ? output.value : tail.back().inputs[0]) = rows;
  graph.nodes.insert(graph.nodes.end(), tail.rbegin(), tail.rend());
  return output;
}

}  // namespace

void AttachOutputs(const Description& model, const Artifact& artifact, Graph& graph,
                   Recipe& recipe) {
  if (artifact.heads.empty()) KeepListed(graph, artifact.outputs);
  const Head head = HeadOf(recipe.task);
  if (head == Head::kSequence || head == Head::kToken) {
    graph.outputs = Labelled(model, artifact, graph, recipe);
  } else {
    if (!artifact.heads.empty()) throw DataError("\"decode\" is not for {}", Name(recipe.task));
    if (!artifact.python_decoder.empty()) throw NeedsDecodeBlock(graph, artifact);
    const Graph::Port port = TakesImages(recipe.task) ? ImageEmbedding(model, graph, recipe)
                             : head == Head::kNone    ? Embedding(model, graph, recipe)
                             : head == Head::kSpan    ? StartsAndEnds(graph)
                                                      : MaskedRows(graph, recipe.mask_id);
    graph.outputs = {port};
    recipe.readings = {
        {.output = port.name, .scoring = head == Head::kNone ? Scoring::kNone : Scoring::kSoftmax}};
  }
  for (Graph::Port& port : graph.outputs) {
    port.value = graph.Emit("Cast", {port.value}, {{"to", static_cast<int64_t>(DType::kFloat32)}});
  }
}

}  // namespace ingot
