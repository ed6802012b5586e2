#include "tasks/sentence_modules.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "tasks/text_graph.h"

namespace ingot {
namespace {

std::vector<std::string> PoolingModes(const Json& config) {
  if (const auto mode = Find<Json>(config, "pooling_mode")) {
    if (mode->is_string()) return {mode->get<std::string>()};
    return Require<std::vector<std::string>>(config, "pooling_mode");
  }
  // In the order in which their results are joined.
  static constexpr std::pair<std::string_view, const char*> kSwitches[] = {
      {"pooling_mode_cls_token", "cls"},
      {"pooling_mode_max_tokens", "max"},
      {"pooling_mode_mean_tokens", "mean"},
      {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
      {"pooling_mode_weightedmean_tokens", "weightedmean"},
      {"pooling_mode_lasttoken", "lasttoken"}};
  std::vector<std::string> modes;
  for (const auto& [key, mode] : kSwitches) {
    if (Find<bool>(config, key).value_or(false)) modes.emplace_back(mode);
  }
  for (const auto& [key, value] : config.items()) {
    if (key.starts_with("pooling_mode_") && value == true &&
        std::ranges::count(kSwitches, key, [](const auto& known) { return known.first; }) == 0) {
      throw DataError("the pooling mode {:?} is not supported", key);
    }
  }
  if (modes.empty()) modes.emplace_back("mean");
  return modes;
}

// Pools the rows of `states` from `first` on, which is an int64 tensor of shape [1], or kNoValue.
ValueId Pool(Graph& graph, const std::string& mode, ValueId states, ValueId first) {
  const auto kept = [&](ValueId rows) {
    if (first == kNoValue) return rows;
    return graph.Emit("Slice", {rows, first, graph.Ints({INT64_MAX}), graph.Ints({1})});
  };
  const auto reduce = [&](const char* type, ValueId rows) {
    return graph.Emit(type, {kept(rows), graph.Ints({1})}, {{"keepdims", 0}});
  };
  const auto length = [&](ValueId rows) {
    const ValueId size = graph.Emit("Gather", {graph.Emit("Shape", {rows}), graph.Int(1)});
    return graph.Emit("Cast", {size}, {{"to", static_cast<int64_t>(DType::kFloat32)}});
  };
  if (mode == "cls") return graph.Emit("Gather", {kept(states), graph.Int(0)}, {{"axis", 1}});
  if (mode == "lasttoken") return graph.Emit("Gather", {states, graph.Int(-1)}, {{"axis", 1}});
  if (mode == "max") return reduce("ReduceMax", states);
  if (mode == "mean") return reduce("ReduceMean", states);
  if (mode == "mean_sqrt_len_tokens") {
    return graph.Emit("Div",
                      {reduce("ReduceSum", states), graph.Emit("Sqrt", {length(kept(states))})});
  }
  if (mode != "weightedmean") throw DataError("the pooling mode {:?} is not supported", mode);
  const ValueId one = graph.Float(1);
  const ValueId counts = graph.Emit("Range", {one, graph.Emit("Add", {length(states), one}), one});
  const ValueId weights = graph.Emit("Unsqueeze", {counts, graph.Ints({0, 2})});
  return graph.Emit("Div", {reduce("ReduceSum", graph.Emit("Mul", {states, weights})),
                            reduce("ReduceSum", weights)});
}

ValueId Pooling(Graph& graph, const Json& config, ValueId states, Recipe& recipe) {
  const bool includes_prompt = Find<bool>(config, "include_prompt").value_or(true);
  const ValueId first = includes_prompt ? kNoValue : AddSecondStartInput(graph);
  std::vector<ValueId> parts;
  for (const std::string& mode : PoolingModes(config)) {
    recipe.pooling += (parts.empty() ? "" : "+") + mode;
    parts.push_back(Pool(graph, mode, states, first));
  }
  return graph.Emit("Concat", parts, {{"axis", 1}});
}

ValueId Dense(Blocks& b, const Json& config, ValueId x) {
  const auto path = Find<std::string>(config, "activation_function").value_or("torch.nn.Tanh");
  const bool is_torch = path.starts_with("torch.");
  const std::string activation =
      is_torch ? absl::AsciiStrToLower(path.substr(path.rfind('.') + 1)) : path;
  const ValueId y = b.Dense("linear", activation, x);
  if (!Find<bool>(config, "use_residual").value_or(false)) return y;
  return b.Add(y, b.Has("residual") ? b.Linear("residual", x) : x);
}

ValueId Normalize(Graph& graph, ValueId x) {
  const ValueId length = graph.Emit("ReduceL2", {x, graph.Ints({1})});
  return graph.Emit("Div", {x, graph.Emit("Max", {length, graph.Float(1e-12f)})});
}

bool HasWeights(const Module& module) {
  return module.kind == "Dense" || module.kind == "LayerNorm";
}

ValueId AfterPooling(ModelFiles& files, const Module& module, Graph& graph, ValueId x) {
  if (module.kind == "Dropout") return x;
  if (module.kind == "Normalize") return Normalize(graph, x);
  if (!HasWeights(module)) throw DataError("it is not supported");
  const Json config = ReadJson(files.Get(PathIn(module.folder, "config.json")));
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (Find<std::string>(config, key).value_or("sentence_embedding") != "sentence_embedding") {
      throw DataError("it is supported only on the sentence's embedding");
    }
  }
  Checkpoint checkpoint;
  for (const std::string& path : CheckpointFiles(files, module.folder)) checkpoint.AddFile(path);
  Blocks blocks(checkpoint, graph);
  constexpr float kTorchEpsilon = 1e-5f;
  return module.kind == "Dense" ? Dense(blocks, config, x)
                                : blocks.LayerNorm("norm", x, kTorchEpsilon);
}

}  // namespace

ValueId AddSentenceModules(const Description& model, Graph& graph, ValueId states, Recipe& recipe) {
  if (model.modules.empty()) {
    // Only the last token of a causal model has seen the whole text.
    const bool is_causal = std::ranges::any_of(graph.nodes, [](const Node& node) {
      return node.type == "ingot.Attention" && AttentionSettings::From(node).band.after == 0;
    });
    recipe.notes.push_back(fmt::format("the model declares no pooling, so its {}",
                                       is_causal ? "last token is taken" : "tokens are averaged"));
    recipe.pooling = is_causal ? "lasttoken" : "mean";
    return Pool(graph, recipe.pooling, states, kNoValue);
  }
  ValueId x = kNoValue;
  for (const Module& module :
       std::span(model.modules).first(model.modules.size() - (recipe.normalize ? 1 : 0))) {
    x = At(fmt::format("the module {:?}", module.kind), [&] {
      if (x != kNoValue) return AfterPooling(model.files, module, graph, x);
      if (module.kind != "Pooling") throw DataError("it is not supported before pooling");
      return Pooling(graph, ReadJson(model.files.Get(PathIn(module.folder, "config.json"))), states,
                     recipe);
    });
  }
  if (x == kNoValue) throw DataError("modules.json has no Pooling module");
  return x;
}

bool HasModuleWeights(const Description& model) {
  return std::ranges::all_of(model.modules, [&](const Module& module) {
    return !HasWeights(module) || HasCheckpoint(model.files, module.folder);
  });
}

}  // namespace ingot
