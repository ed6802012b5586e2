#include "tasks/start.h"

#include <algorithm>

#include "compile/graph_file.h"
#include "graph/tensors.h"
#include "models/families.h"
#include "onnx/quantised_types.h"
#include "onnx/reader.h"
#include "tasks/engine.h"
#include "tasks/image_graph.h"
#include "tasks/outputs.h"
#include "tasks/promise.h"
#include "tasks/samples.h"
#include "tasks/sequence_runner.h"
#include "tasks/tags.h"
#include "tasks/text_graph.h"

namespace ingot {
namespace {

bool HasReducedPrecision(const Graph& graph) {
  const auto is_half = [](const Value& value) {
    return value.is_constant() && value.rank() > 1 && IsHalf(value.dtype);
  };
  return std::ranges::any_of(graph.nodes, IsQuantisedType, &Node::type) ||
         std::ranges::any_of(graph.values, is_half);
}

Graph ReadExport(ModelFiles& files, const Artifact& artifact) {
  const auto locate = [&](const auto& data) { return files.GetExternalData(artifact.graph, data); };
  Graph graph = ReadOnnxFile(files.Get(artifact.graph), locate).graph;
  if (artifact.must_be_exact && HasReducedPrecision(graph)) {
    throw DataError("{} has reduced precision", artifact.graph);
  }
  return graph;
}

Graph ReadGraph(const Description& model, const Artifact& artifact, const Recipe& recipe) {
  return artifact.graph.empty() ? ReadCheckpoint(model, recipe) : ReadExport(model.files, artifact);
}

// A reference tokenizer gives no types if its config leaves them out.
bool GivesTypes(const Json& tokenizer_config) {
  const auto names = Find<std::vector<std::string>>(tokenizer_config, "model_input_names");
  return !names || std::ranges::count(*names, "token_type_ids") > 0;
}

std::optional<TransitionBiases> Transitions(const Description& model, const Artifact& artifact) {
  if (!artifact.labels_every_token && !LabelsEveryToken(Config(model.config))) return std::nullopt;
  const std::string path = PathIn(model.folder, kCalibrationFile);
  return model.files.Has(path) ? TransitionBiases::Read(model.files.Get(path)) : TransitionBiases();
}

std::vector<std::vector<Tensor>> InputsOf(const Graph& graph, std::span<const Encoding> samples) {
  std::vector<std::vector<Tensor>> all;
  for (const Encoding& sample : samples) {
    std::vector<Tensor>& inputs = all.emplace_back();
    for (const Graph::Port& input : graph.inputs)
      inputs.push_back(TokenOperand(input, sample).Copy());
  }
  return all;
}

// Learns a width that only a run tells.
void CheckResult(Recipe& recipe, const Encoding& input, size_t output, const Operand& result) {
  size_t& width = recipe.readings[output].width;
  if (width == 0 && result.rank() > 0) width = result.size(result.rank() - 1);
  RequireReadable(recipe, input, output, result);
}

// Runs two lengths.
void WarmUp(const Graph& graph, Threads& threads, std::span<const Encoding> samples,
            Recipe& recipe) {
  const Plan plan(graph);
  for (const Encoding* sample : {&samples.front(), &samples.back()}) {
    const auto check = [&](size_t, size_t output, const Operand& result) {
      CheckResult(recipe, *sample, output, result);
    };
    RunSequences(plan, threads, {sample, 1}, check, nullptr);
  }
}

void Save(const Compiled& compiled, Compute compute, Recipe& recipe, Container& container) {
  if (compiled.promoted > 0) {
    recipe.notes.push_back(
        fmt::format("{} of {} products run in a higher precision, to keep the promise of {}",
                    compiled.promoted, compiled.products, Name(compute)));
  }
  SaveGraph(compiled.graph, container);
}

Recipe StartForImages(const Description& model, const Artifact& artifact, std::optional<Task> task,
                      Compute compute, Threads& threads, Container& container, const Graph* given) {
  Recipe recipe = model.StartRecipe(artifact, task, Json::object());
  const Preprocessor preprocessor(ParseJson(recipe.preprocessor));
  Graph graph = given != nullptr ? *given : ReadGraph(model, artifact, recipe);
  At(artifact.graph.empty() ? "the checkpoint" : artifact.graph, [&] {
    SpecialiseToOneImage(graph, preprocessor);
    Optimize(threads, graph);
    AttachOutputs(model, artifact, graph, recipe);
    const Check check = PromiseCheck(recipe, compute, ImageSamples(threads, preprocessor));
    const Compiled compiled = Compile(threads, std::move(graph), compute, &check);
    At("the warm-up", [&] {
      const std::vector<Tensor> results = Plan(compiled.graph).Run(threads, check.samples[0]);
      for (size_t i = 0; i < results.size(); ++i)
        CheckResult(recipe, {}, i, Operand::Of(results[i]));
    });
    Save(compiled, compute, recipe, container);
  });
  return recipe;
}

Recipe StartForText(const Description& model, const Artifact& artifact, std::optional<Task> task,
                    Compute compute, Threads& threads, Container& container, const Graph* given) {
  const std::string tokenizer_folder = artifact.tokenizer_folder.value_or(model.folder);
  const TokenizerFiles tokenizer_files = FetchTokenizer(model.files, tokenizer_folder);
  Recipe recipe = model.StartRecipe(artifact, task, tokenizer_files.config);
  recipe.tokenizer_folder = tokenizer_folder;
  Tokenizer::Compile(tokenizer_files, container);
  const Tokenizer tokenizer(container);
  RequireRoomForText(recipe, tokenizer);
  if (HeadOf(recipe.task) == Head::kWords) {
    model.FindMask(artifact, tokenizer_files.config, tokenizer, recipe);
  }
  if (recipe.task == Task::kEntities) recipe.transitions = Transitions(model, artifact);
  const std::vector<Encoding> samples = Samples(recipe, tokenizer);
  if (samples.empty()) throw DataError("the tokenizer gives no tokens");

  Graph graph = given != nullptr ? *given : ReadGraph(model, artifact, recipe);
  At(artifact.graph.empty() ? "the checkpoint" : artifact.graph, [&] {
    SpecialiseToOneSequence(graph, recipe.most_tokens, GivesTypes(tokenizer_files.config));
    Optimize(threads, graph);
    AttachOutputs(model, artifact, graph, recipe);
    if (!SpanScheme::Of(recipe.readings[0].labels)) recipe.transitions.reset();
    const Check check = PromiseCheck(recipe, compute, InputsOf(graph, samples));
    const Compiled compiled = Compile(threads, std::move(graph), compute, &check);
    recipe.reach = compiled.reach;
    At("the warm-up", [&] { WarmUp(compiled.graph, threads, samples, recipe); });
    Save(compiled, compute, recipe, container);
  });
  return recipe;
}

}  // namespace

void RequireRoomForText(const Recipe& recipe, const Tokenizer& tokenizer) {
  if (recipe.most_tokens <=
      std::max(tokenizer.SpecialCount(false), tokenizer.SpecialCount(true)) + 1)
    throw DataError("a length limit of {} leaves no room for text", recipe.most_tokens);
}

Graph ReadCheckpoint(const Description& model, const Recipe& recipe) {
  const Config config(model.config);
  Checkpoint checkpoint;
  for (const std::string& path : CheckpointFiles(model.files, model.folder)) {
    checkpoint.AddFile(path);
  }
  const Head head = HeadOf(recipe.task);
  try {
    if (!TakesImages(recipe.task))
      return BuildGraph(config, checkpoint, head, static_cast<int64_t>(recipe.most_tokens));
    const Preprocessor preprocessor(ParseJson(recipe.preprocessor));
    return BuildImageGraph(
        config, checkpoint, head,
        {static_cast<int64_t>(preprocessor.height()), static_cast<int64_t>(preprocessor.width())});
  } catch (const Error& error) {
    const std::optional<Task> own = model.OwnTask();
    if (!own || head == Head::kNone || HeadOf(*own) == head) throw;
    throw Located(fmt::format("the model is for {}, not {}", Name(*own), Name(recipe.task)), error);
  }
}

Recipe Start(const Description& model, const Artifact& artifact, std::optional<Task> task,
             Compute compute, Threads& threads, Container& container, const Graph* given) {
  // Whatever can fail cheaply comes before the weights are fetched.
  if (artifact.graph.empty()) {
    if (model.config.empty()) model.files.Get(PathIn(model.folder, "config.json"));
    RequireFamily(Config(model.config));
  }
  const auto start = TakesImages(model.TaskFor(artifact, task)) ? StartForImages : StartForText;
  return start(model, artifact, task, compute, threads, container, given);
}

}  // namespace ingot
