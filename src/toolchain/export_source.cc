#include "toolchain/export_source.h"

#include <algorithm>
#include <set>

#include "base/file.h"
#include "onnx/writer.h"
#include "passes/standard_form.h"
#include "tasks/start.h"
#include "toolchain/axes.h"

namespace ingot {
namespace {

using toolchain::Pins;

OnnxDocument FromOnnxFile(ModelFiles& files, const std::string& path, const ExportOptions& options,
                          Exported& report) {
  const auto locate = [&](const std::filesystem::path& data) {
    if (options.data_folder.empty()) return files.GetExternalData(path, data);
    RequireBeside(options.data_folder / data, files.Get(path), options.data_folder);
    return options.data_folder / data;
  };
  OnnxDocument document = OnnxDocument::Read(files.Get(path), locate);
  report.source = path;
  At(path, [&] {
    document.InlineFunctions();
    if (options.opset > document.opset()) {
      document.Check();  // The converter trusts its input.
      document.ConvertOpset(*options.opset);
    }
    document.Check();
  });
  if (options.opset && options.opset < document.opset()) {
    report.notes.push_back(fmt::format("the model keeps its newer opset, {}", document.opset()));
  }
  toolchain::PinAxes(*document.proto().mutable_graph(), options.sizes);
  return document;
}

// Names the symbolic axes of the inputs as the hub's exports do, or gives them their pinned sizes.
std::vector<TensorInfo> DeclareInputs(Graph& graph, const Pins& pins) {
  static const std::vector<std::string> kOfText{"batch_size", "sequence_length"};
  static const std::vector<std::string> kOfImage{"batch_size", "num_channels", "height", "width"};
  std::set<std::string> axes;
  std::vector<TensorInfo> inputs;
  for (const auto& [name, id] : graph.inputs) {
    Value& value = graph.values[id];
    std::vector<TensorInfo::Size> sizes;
    for (size_t axis = 0; axis < value.rank(); ++axis) {
      Dim& dim = value.shape[axis];
      const std::string& label = (value.rank() > kOfText.size() ? kOfImage : kOfText).at(axis);
      if (!dim.is_concrete()) axes.insert(label);
      if (!dim.is_concrete() && pins.contains(label)) dim = pins.at(label);
      sizes.push_back(dim.is_concrete() ? TensorInfo::Size(dim.value()) : label);
    }
    inputs.push_back({name, value.dtype, std::move(sizes)});
  }
  toolchain::RequireAxes(pins, axes);
  return inputs;
}

Graph BuildFromCheckpoint(const Description& model, const ExportOptions& options,
                          Exported& report) {
  constexpr size_t kLongestTable = size_t{1} << 17;
  const Config config(model.config);
  const auto asked = options.task.empty() ? std::nullopt : std::optional(ParseTask(options.task));
  Recipe recipe = model.StartRecipe({}, asked, Json::object());
  report.task = Name(recipe.task);
  // A graph takes all that its positions allow, though a task may cut texts shorter.
  recipe.most_tokens =
      std::max(recipe.most_tokens, std::min(UsablePositions(config).count, kLongestTable));
  return ReadCheckpoint(model, recipe);
}

OnnxDocument FromCheckpoint(const Description& model, const ExportOptions& options,
                            Exported& report) {
  if (!options.data_folder.empty()) throw UsageError("a checkpoint has no external data to find");
  if (model.config.empty()) model.files.Get(PathIn(model.folder, "config.json"));
  RequireFamily(Config(model.config));
  report.source = "checkpoint";
  OnnxModel result{BuildFromCheckpoint(model, options, report)};
  result.inputs = DeclareInputs(result.graph, options.sizes);
  result.outputs.resize(result.graph.outputs.size());
  return At("the checkpoint", [&] {
    ToStandardForm(*SharedPool(0), result.graph, options.opset.value_or(kOldestWrittenOpset));
    OnnxDocument document = WriteOnnx(result);
    document.Check();
    return document;
  });
}

bool CanBuild(const Description& model) {
  try {
    RequireFamily(Config(model.config));
  } catch (const Error&) {
    return false;
  }
  return HasCheckpoint(model.files, model.folder);
}

OnnxDocument FromBestSource(ModelFiles& files, const ExportOptions& options, Exported& report) {
  const std::string graph = ChooseSource(files, options.runtime).graph;
  if (graph.empty()) return FromCheckpoint(Description(files), options, report);
  if (!options.task.empty())
    throw UsageError("{} has its head already, so it takes no task", graph);
  return FromOnnxFile(files, graph, options, report);
}

}  // namespace

Artifact ChooseSource(ModelFiles& files, const std::string& runtime) {
  const std::string selector = RuntimeSelector(runtime);
  if (!files.named_file().empty()) return ChooseArtifact(files, selector, "", true);
  const Description model(files);
  if (selector == "auto" && CanBuild(model)) return {};
  return ChooseArtifact(files, selector, Config(model.config).Text("model_type", ""), true);
}

OnnxDocument ExportDocument(ModelFiles& files, const ExportOptions& options, Exported& report) {
  OnnxDocument document = FromBestSource(files, options, report);
  report.opset = static_cast<int>(document.opset());
  return document;
}

}  // namespace ingot
