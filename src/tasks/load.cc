#include "tasks/load.h"

#include "compile/cache.h"
#include "compile/compile.h"
#include "compile/graph_file.h"
#include "models/families.h"
#include "onnx/reader.h"
#include "tasks/embedding.h"
#include "tasks/samples.h"
#include "tasks/text_graph.h"

namespace ingot {
namespace {

// The samples are few, so they must stay well inside the promise.
constexpr double kCheckMargin = 0.5;

std::string OnnxFileOf(ModelFiles& files) {
  if (!files.named_file().empty()) return files.named_file();
  for (const char* path : {"onnx/model.onnx", "model.onnx"}) {
    if (files.Has(path)) return path;
  }
  return "";
}

Graph ReadOnnxGraph(ModelFiles& files, const std::filesystem::path& path) {
  return ReadOnnxFile(files.Get(path),
                      [&](const auto& data) { return files.Get(path.parent_path() / data); })
      .graph;
}

Graph BuildGraph(ModelFiles& files) {
  const Json config = ReadJson(files.Get("config.json"));
  const Family family = FamilyOf(config);
  Checkpoint checkpoint;
  checkpoint.AddFile(files.Get("model.safetensors"));
  Blocks blocks(config, checkpoint);
  const ValueId states = family(blocks);
  blocks.graph().outputs = {{"last_hidden_state", states}};
  return std::move(blocks.graph());
}

size_t LengthLimit(ModelFiles& files) {
  const auto positions = Find<size_t>(files.OptionalJson("config.json"), "max_position_embeddings")
                             .value_or(INT32_MAX);
  const auto declared =
      Find<size_t>(files.OptionalJson("sentence_bert_config.json"), "max_seq_length");
  const auto limit = Find<double>(files.OptionalJson("tokenizer_config.json"), "model_max_length");
  return std::min(positions, declared.value_or(static_cast<size_t>(
                                 std::min<double>(limit.value_or(INT32_MAX), INT32_MAX))));
}

Container CompileModel(ModelFiles& files, const LoadOptions& options, Compute compute,
                       Threads& threads) {
  Container container;
  std::vector<std::string> notes;
  const std::string onnx = options.runtime == "pt" ? "" : OnnxFileOf(files);
  Graph graph = onnx.empty() ? BuildGraph(files) : ReadOnnxGraph(files, onnx);
  Tokenizer::Compile({.tokenizer_json = files.Get("tokenizer.json")}, container);
  const Tokenizer tokenizer(container);
  const size_t most_tokens = LengthLimit(files);
  const EmbeddingRecipe recipe = EmbeddingRecipe::Read(files, notes);
  SpecialiseToOneSequence(graph, most_tokens);
  recipe.AddPooling(graph);

  Check check{.error = CosineDistance, .limit = kCheckMargin * PromisedDistance(compute)};
  for (const std::string_view text : SampleTexts()) {
    const Encoding encoding = tokenizer.Encode(text, most_tokens);
    auto& sample = check.samples.emplace_back();
    for (const Graph::Port& input : graph.inputs)
      sample.push_back(TokenOperand(input, encoding).Copy());
  }
  const Compiled compiled = Compile(threads, std::move(graph), compute, &check);
  if (compiled.promoted > 0) {
    notes.push_back(
        fmt::format("{} of {} products run in a higher precision, to keep the promise of {}",
                    compiled.promoted, compiled.products, Name(compute)));
  }
  SaveGraph(compiled.graph, container);
  container.Keep("model", Json::to_cbor({{"runtime", onnx.empty() ? "pt" : "onnx"},
                                         {"most_tokens", most_tokens},
                                         {"embedding", recipe},
                                         {"notes", notes}}));
  return container;
}

}  // namespace

Container LoadCompiled(ModelFiles& files, const LoadOptions& options, Compute compute,
                       Threads& threads) {
  const CacheEntry entry(
      fmt::format("{}\n{}\n{}\n{}", files.address(), options.task, options.runtime, Name(compute)),
      files.commit());
  if (auto cached = entry.Open()) return *std::move(cached);
  Container compiled = CompileModel(files, options, compute, threads);
  return entry.Store(std::move(compiled), files.sources());
}

}  // namespace ingot
