#include "ingot/session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/file.h"
#include "compile/compile.h"
#include "onnx/reader.h"
#include "runtime/plan.h"

namespace ingot {
namespace {

size_t IndexOf(const std::vector<TensorInfo>& all, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find(all, name, &TensorInfo::name);
  if (found == all.end()) {
    throw DataError("the model has no {} {:?}; it has {}", role, name,
                    fmt::join(all | std::views::transform(&TensorInfo::name), ", "));
  }
  return found - all.begin();
}

bool KeepNamedSizes(std::span<const TensorInfo> declared, std::span<const Tensor> tensors) {
  absl::InlinedVector<std::pair<std::string_view, int64_t>, 8> seen;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!declared[i].shape || declared[i].shape->size() != tensors[i].shape().size()) continue;
    for (size_t axis = 0; axis < tensors[i].shape().size(); ++axis) {
      const auto* name = std::get_if<std::string>(&(*declared[i].shape)[axis]);
      if (name == nullptr || name->empty()) continue;
      seen.emplace_back(*name, tensors[i].shape()[axis]);
      const auto* first =
          std::ranges::find(seen, *name, [](const auto& entry) { return entry.first; });
      if (*first != seen.back()) return false;
    }
  }
  return true;
}

}  // namespace

struct Session::State {
  using Reader = std::function<OnnxModel()>;

  State(Reader reader, OnnxModel model, const SessionOptions& options)
      : read(std::move(reader)),
        inputs(std::move(model.inputs)),
        outputs(std::move(model.outputs)),
        compute(options.compute),
        threads(SharedPool(options.threads)),
        plan(Compile(*threads, std::move(model.graph), compute).graph) {}

  // The passes rely on axes of one name having one size. Some exporters reuse names carelessly, so
  // inputs that break that promise get a second plan, which assumes nothing of them.
  const Plan& PlanFor(std::span<const Tensor> tensors) const {
    if (KeepNamedSizes(inputs, tensors)) return plan;
    std::call_once(wary_plan_made, [&] {
      Graph graph = read().graph;
      for (const Graph::Port& input : graph.inputs) {
        for (Dim& dim : graph.values[input.value].shape)
          dim = dim.is_concrete() ? dim : Dim::Unknown();
      }
      wary_plan.emplace(Compile(*threads, std::move(graph), compute).graph);
    });
    return *wary_plan;
  }

  Reader read;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Compute compute;
  std::shared_ptr<Threads> threads;
  Plan plan;
  mutable std::once_flag wary_plan_made;
  mutable std::optional<Plan> wary_plan;
};

Session::Session(const std::filesystem::path& path, const SessionOptions& options) {
  OnnxModel model = ReadOnnxFile(path);
  std::error_code ignored;  // Without a working folder, the file counts as changed.
  const auto read = [file = std::filesystem::absolute(path, ignored),
                     identity = FileIdentity(path)] {
    if (FileIdentity(file) != identity)
      throw DataError("{} changed since it was loaded", file.string());
    return ReadOnnxFile(file);
  };
  state_ =
      At(path.string(), [&] { return std::make_shared<State>(read, std::move(model), options); });
}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : state_(std::make_shared<State>(
          [copy = std::vector(model.begin(), model.end())] { return ReadOnnx(copy); },
          ReadOnnx(model), options)) {}

const std::vector<TensorInfo>& Session::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return state_->outputs; }
std::string Session::PlanText() const { return format_as(state_->plan.graph()); }

std::vector<Tensor> Session::Run(const std::vector<std::string>& output_names,
                                 const std::map<std::string, Tensor>& inputs) const {
  std::vector<Tensor> ordered(state_->inputs.size());
  for (const auto& [name, tensor] : inputs)
    ordered[IndexOf(state_->inputs, name, "input")] = tensor;
  for (size_t i = 0; i < ordered.size(); ++i) {
    const TensorInfo& declared = state_->inputs[i];
    if (ordered[i].dtype() == DType::kUnknown)
      throw DataError("the input {:?} is missing", declared.name);
    if (declared.dtype != DType::kUnknown && declared.dtype != ordered[i].dtype()) {
      throw DataError("the input {:?} must be {}, but is {}", declared.name, Name(declared.dtype),
                      Name(ordered[i].dtype()));
    }
  }
  std::vector<Tensor> all = state_->PlanFor(ordered).Run(*state_->threads, ordered);
  if (output_names.empty()) return all;
  std::vector<Tensor> chosen;
  chosen.reserve(output_names.size());
  for (const std::string& name : output_names)
    chosen.push_back(all[IndexOf(state_->outputs, name, "output")]);
  return chosen;
}

}  // namespace ingot
