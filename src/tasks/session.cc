#include "ingot/session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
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

}  // namespace

struct Session::State {
  State(OnnxModel model, const SessionOptions& options)
      : inputs(std::move(model.inputs)),
        outputs(std::move(model.outputs)),
        threads(SharedPool(options.threads)),
        plan(Compile(*threads, std::move(model.graph), options.compute).graph) {}

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::shared_ptr<Threads> threads;
  Plan plan;
};

Session::Session(const std::filesystem::path& path, const SessionOptions& options) {
  OnnxModel model = ReadOnnxFile(path);
  state_ = At(path.string(), [&] { return std::make_shared<State>(std::move(model), options); });
}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : state_(std::make_shared<State>(ReadOnnx(model), options)) {}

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
  std::vector<Tensor> all = state_->plan.Run(*state_->threads, ordered);
  if (output_names.empty()) return all;
  std::vector<Tensor> chosen;
  chosen.reserve(output_names.size());
  for (const std::string& name : output_names)
    chosen.push_back(all[IndexOf(state_->outputs, name, "output")]);
  return chosen;
}

}  // namespace ingot
