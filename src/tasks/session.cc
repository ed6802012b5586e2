#include "ingot/session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "compile/cache.h"
#include "compile/compile.h"
#include "graph/tensors.h"
#include "onnx/data_beside.h"
#include "onnx/reader.h"
#include "runtime/plan.h"
#include "runtime/profile.h"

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

void RequireType(const TensorInfo& declared, const Tensor& tensor, size_t depth = 0) {
  const bool is_container = depth < declared.containers.size();
  const DType expected = is_container ? declared.containers[depth] : declared.dtype;
  if (expected != DType::kUnknown && expected != tensor.dtype()) {
    throw DataError("the input {:?} must be {}, but is {}", declared.name, Name(expected),
                    Name(tensor.dtype()));
  }
  if (is_container) {
    for (const Tensor& item : tensor.elements<Tensor>()) RequireType(declared, item, depth + 1);
  } else if (depth > 0 && declared.shape && declared.shape->size() != tensor.shape().size()) {
    throw DataError("the items of the input {:?} must have rank {}, but one is {}", declared.name,
                    declared.shape->size(), Operand::Of(tensor));
  }
}

bool KeepNamedSizes(std::span<const TensorInfo> declared, std::span<const Tensor> tensors) {
  absl::InlinedVector<std::pair<std::string_view, int64_t>, 8> seen;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!declared[i].shape || !declared[i].containers.empty() ||
        declared[i].shape->size() != tensors[i].shape().size())
      continue;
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

// Whether any run can replace an initializer, or give two sizes to axes of one name.
bool MayNeedWaryPlan(const OnnxModel& model) {
  std::set<std::string_view> names;
  for (const TensorInfo& input : model.inputs) {
    if (!input.shape) continue;
    for (const auto& size : *input.shape) {
      const auto* name = std::get_if<std::string>(&size);
      if (name != nullptr && !name->empty() && !names.insert(*name).second) return true;
    }
  }
  return !model.defaulted.empty();
}

void CopyConstants(Graph& graph) {
  for (Value& value : graph.values) {
    if (value.is_constant() && IsNumeric(value.dtype)) value.SetConstant(value.Copy());
  }
  for (Node& node : graph.nodes) {
    for (auto& [key, attribute] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute)) *tensor = Operand::Of(*tensor).Copy();
    }
  }
  EditSubgraphs(graph, CopyConstants);
}

}  // namespace

struct Session::State {
  using Reader = std::function<Graph()>;

  // `reader` gives the graph again, for the plans that assume less.
  State(Reader reader, OnnxModel model, const SessionOptions& session_options)
      : read(std::move(reader)),
        inputs(std::move(model.inputs)),
        outputs(std::move(model.outputs)),
        defaulted(std::move(model.defaulted)),
        options(session_options),
        threads(SharedPool(options.threads)),
        plan(Prepared(std::move(model.graph), &rewrites)) {}

  Graph Prepared(Graph graph, RuleCounts* counts = nullptr) const {
    if (!options.optimize) return Expanded(*threads, std::move(graph), counts);
    Compiled compiled = Compile(*threads, std::move(graph), options.compute);
    if (counts != nullptr) *counts = std::move(compiled.rewrites);
    return std::move(compiled.graph);
  }

  // The passes rely on initializers being constant, and on axes of one name having one size, which
  // some exporters are careless of. A run that breaks either gets a plan that assumes less.
  std::shared_ptr<const Plan> WaryPlan(const std::vector<std::string>& replaced) const {
    const std::scoped_lock lock(wary_mutex);
    if (const auto found = wary_plans.find(replaced); found != wary_plans.end())
      return found->second;
    Graph graph = read();
    for (const std::string& name : replaced) {
      const auto value = std::ranges::find(graph.values, name, &Value::name);
      *value = {{value->dtype, Shape(value->rank())}, name};
      for (Dim& dim : value->shape) dim = Dim::Unknown();
      graph.inputs.push_back({name, static_cast<ValueId>(value - graph.values.begin())});
    }
    for (const Graph::Port& input : graph.inputs) {
      for (Dim& dim : graph.values[input.value].shape)
        dim = dim.is_concrete() ? dim : Dim::Unknown();
    }
    // Each has its own packed weights, and callers could ask for one for every set of initializers.
    constexpr size_t kMostWaryPlans = 8;
    if (wary_plans.size() == kMostWaryPlans) wary_plans.erase(wary_plans.begin());
    const auto made = std::make_shared<const Plan>(Prepared(std::move(graph)));
    return wary_plans[replaced] = made;
  }

  std::vector<Tensor> Run(const Plan& chosen, std::span<const Tensor> tensors) const {
    if (!options.profile) return chosen.Run(*threads, tensors);
    std::vector<Tensor> results;
    chosen.Run(*threads,
               {1, [&](size_t, size_t input) { return Operand::Of(tensors[input]); },
                [](size_t, size_t, const Operand&) {}, profile.Observer(chosen), &results});
    return results;
  }

  Reader read;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<TensorInfo> defaulted;
  SessionOptions options;
  std::shared_ptr<Threads> threads;
  RuleCounts rewrites;
  Plan plan;
  mutable Profile profile;
  mutable std::mutex wary_mutex;
  mutable std::map<std::vector<std::string>, std::shared_ptr<const Plan>> wary_plans;
};

Session::Session(const std::filesystem::path& path, const SessionOptions& options) {
  std::error_code ignored;  // Without a working folder, the file counts as changed.
  const std::filesystem::path file = std::filesystem::absolute(path, ignored);
  Sources sources{{file, FileIdentity(path)}};
  OnnxModel model = ReadOnnxFile(path, [&](const std::filesystem::path& location) {
    std::filesystem::path data = DataBeside(path, location);
    sources.try_emplace(data, FileIdentity(data));
    return data;
  });
  State::Reader read = [file, sources] {
    for (const auto& [source, identity] : sources) {
      if (FileIdentity(source) != identity)
        throw DataError("{} changed since it was loaded", source);
    }
    return ReadOnnxFile(file).graph;
  };
  if (options.in_memory) {
    CopyConstants(model.graph);
    // The copy keeps the weights as they were read, beside the packed ones.
    if (MayNeedWaryPlan(model)) read = [graph = model.graph] { return graph; };
  }
  state_ = At(path.string(),
              [&] { return std::make_shared<State>(std::move(read), std::move(model), options); });
}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : state_(std::make_shared<State>(
          [copy = std::vector(model.begin(), model.end())] { return ReadOnnx(copy).graph; },
          ReadOnnx(model), options)) {}

const std::vector<TensorInfo>& Session::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return state_->outputs; }
const std::vector<TensorInfo>& Session::defaulted_inputs() const { return state_->defaulted; }
const std::map<std::string, int>& Session::rewrites() const { return state_->rewrites; }

const TensorInfo& Session::InputNamed(const std::string& name) const {
  const auto found = std::ranges::find(state_->defaulted, name, &TensorInfo::name);
  if (found != state_->defaulted.end()) return *found;
  return state_->inputs[IndexOf(state_->inputs, name, "input")];
}

std::string Session::PlanText() const { return format_as(state_->plan.graph()); }

std::string Session::ProfileTable() const {
  return state_->options.profile ? state_->profile.Table() : "";
}

std::vector<Tensor> Session::Run(const std::vector<std::string>& output_names,
                                 const std::map<std::string, Tensor>& inputs) const {
  std::vector<Tensor> ordered(state_->inputs.size());
  std::vector<std::string> replaced;
  for (const auto& [name, tensor] : inputs) {
    const TensorInfo& declared = InputNamed(name);
    RequireType(declared, tensor);
    const auto index =
        std::ranges::find(state_->inputs, name, &TensorInfo::name) - state_->inputs.begin();
    if (index < std::ssize(state_->inputs)) {
      ordered[index] = tensor;
    } else {
      replaced.push_back(name);
      ordered.push_back(tensor);
    }
  }
  for (size_t i = 0; i < state_->inputs.size(); ++i) {
    const TensorInfo& declared = state_->inputs[i];
    if (ordered[i].dtype() != DType::kUnknown) continue;
    if (declared.containers.empty() || declared.containers[0] != DType::kOptional)
      throw DataError("the input {:?} is missing", declared.name);
    ordered[i] = Tensor::Optional({});
  }
  std::vector<Tensor> all = replaced.empty() && KeepNamedSizes(state_->inputs, ordered)
                                ? state_->Run(state_->plan, ordered)
                                : state_->Run(*state_->WaryPlan(replaced), ordered);
  if (output_names.empty()) return all;
  std::vector<Tensor> chosen;
  chosen.reserve(output_names.size());
  for (const std::string& name : output_names)
    chosen.push_back(all[IndexOf(state_->outputs, name, "output")]);
  return chosen;
}

}  // namespace ingot
