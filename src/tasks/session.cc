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
#include "runtime/symbol_sizes.h"

namespace ingot {
namespace {

// The places of names in a list of inputs or outputs.
class Places {
 public:
  explicit Places(const std::vector<TensorInfo>& all) : all_(all) {
    for (size_t i = 0; i < all.size(); ++i) places_.try_emplace(all[i].name, i);
  }

  bool Has(std::string_view name) const { return places_.contains(name); }
  size_t Of(std::string_view name, std::string_view role) const {
    if (const auto found = places_.find(name); found != places_.end()) return found->second;
    throw DataError("the model has no {} {:?}; it has {}", role, name,
                    fmt::join(all_ | std::views::transform(&TensorInfo::name), ", "));
  }

 private:
  const std::vector<TensorInfo>& all_;
  std::map<std::string_view, size_t> places_;
};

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

bool KeepNamedSizes(const Graph& graph, std::span<const Tensor> tensors) {
  SymbolSizes sizes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Shape& declared = graph.values[graph.inputs[i].value].shape;
    const std::vector<int64_t>& given = tensors[i].shape();
    for (size_t axis = 0; axis < given.size() && given.size() == declared.size(); ++axis) {
      if (declared[axis].is_symbol() && sizes.Expected(declared[axis], given[axis]) != given[axis])
        return false;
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

void EditConstants(Graph& graph, absl::FunctionRef<void(Tensor&)> edit) {
  for (Value& value : graph.values) {
    if (!value.is_constant() || !IsNumeric(value.dtype)) continue;
    edit(value.constant);
    value.data = value.constant.mutable_data();
  }
  for (Node& node : graph.nodes) {
    for (auto& [key, attribute] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute)) edit(*tensor);
    }
  }
  EditSubgraphs(graph, [&](Graph& body) { EditConstants(body, edit); });
}

void Own(Tensor& tensor) { tensor = Operand::Of(tensor).Copy(); }

}  // namespace

struct Session::State {
  using Reader = std::function<Graph()>;

  // `reader` gives the graph again, for the plans that assume less.
  State(Reader reader, OnnxModel model, const SessionOptions& session_options, bool is_mapped)
      : read(std::move(reader)),
        maps_files(is_mapped),
        inputs(std::move(model.inputs)),
        outputs(std::move(model.outputs)),
        defaulted(std::move(model.defaulted)),
        options(session_options),
        threads(SharedPool(options.threads)),
        plan(Prepared(std::move(model.graph), &rewrites)) {}

  // Most weights are packed. Those that stay as they were read must not stay in a file, which its
  // owner may write again.
  Graph Prepared(Graph graph, RuleCounts* counts = nullptr) const {
    if (!maps_files) return Lowered(std::move(graph), counts);
    std::set<const std::byte*> as_read;
    EditConstants(graph, [&](Tensor& tensor) { as_read.insert(tensor.bytes().data()); });
    graph = Lowered(std::move(graph), counts);
    EditConstants(graph, [&](Tensor& tensor) {
      if (as_read.contains(tensor.bytes().data())) Own(tensor);
    });
    return graph;
  }

  Graph Lowered(Graph graph, RuleCounts* counts) const {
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
  bool maps_files;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<TensorInfo> defaulted;
  Places input_places{inputs};
  Places output_places{outputs};
  Places defaulted_places{defaulted};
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
    EditConstants(model.graph, Own);
    // The copy keeps the weights as they were read, beside the packed ones.
    if (MayNeedWaryPlan(model)) read = [graph = model.graph] { return graph; };
  }
  const bool maps_files = sources.size() > 1 && !options.in_memory;
  state_ = At(path.string(), [&] {
    return std::make_shared<State>(std::move(read), std::move(model), options, maps_files);
  });
}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : state_(std::make_shared<State>(
          [copy = std::vector(model.begin(), model.end())] { return ReadOnnx(copy).graph; },
          ReadOnnx(model), options, /*is_mapped=*/false)) {}

const std::vector<TensorInfo>& Session::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return state_->outputs; }
const std::vector<TensorInfo>& Session::defaulted_inputs() const { return state_->defaulted; }
const std::map<std::string, int>& Session::rewrites() const { return state_->rewrites; }

const TensorInfo& Session::InputNamed(const std::string& name) const {
  return state_->defaulted_places.Has(name)
             ? state_->defaulted[state_->defaulted_places.Of(name, "input")]
             : state_->inputs[state_->input_places.Of(name, "input")];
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
    RequireType(InputNamed(name), tensor);
    if (state_->input_places.Has(name)) {
      ordered[state_->input_places.Of(name, "input")] = tensor;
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
  std::vector<Tensor> all = replaced.empty() && KeepNamedSizes(state_->plan.graph(), ordered)
                                ? state_->Run(state_->plan, ordered)
                                : state_->Run(*state_->WaryPlan(replaced), ordered);
  if (output_names.empty()) return all;
  std::vector<Tensor> chosen;
  chosen.reserve(output_names.size());
  for (const std::string& name : output_names)
    chosen.push_back(all[state_->output_places.Of(name, "output")]);
  return chosen;
}

}  // namespace ingot
