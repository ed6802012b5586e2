#include "ops/operator.h"

#include <algorithm>
#include <ranges>

#include "graph/tensors.h"
#include "ops/registry.h"

namespace ingot {

template <class T>
T& Operands<T>::operator[](size_t index) const {
  T* operand = Find(index);
  if (operand == nullptr) {
    throw DataError("{} {} is missing", std::is_const_v<T> ? "input" : "output", index + 1);
  }
  return *operand;
}

template class Operands<const Operand>;
template class Operands<Operand>;

const OperatorKind* Registry::Find(std::string_view type) const {
  const auto found = kinds_.find(type);
  return found == kinds_.end() ? nullptr : &found->second;
}

std::vector<std::string> Registry::Types() const {
  const auto types = std::views::keys(kinds_);
  return {types.begin(), types.end()};
}

void Registry::RequireTensors(Inputs in) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.Find(i) != nullptr && IsContainer(in[i].dtype))
      throw DataError("input {} must be a tensor, but is a {}", i + 1, Name(in[i].dtype));
  }
}

static const Registry& AllOperators() {
  static const Registry kRegistry = [] {
    Registry registry;
    for (const auto add :
         {AddAlgebra,     AddAttention,      AddBinary,      AddCasts,       AddChannelNorms,
          AddCompress,    AddContainers,     AddControlFlow, AddConvolution, AddDetection,
          AddElementwise, AddExperts,        AddGathers,     AddGenerators,  AddIntegerProducts,
          AddMovement,    AddNorms,          AddPooling,     AddProducts,    AddQuantisation,
          AddRandom,      AddRearrangements, AddRecurrent,   AddReductions,  AddRelativePositions,
          AddResize,      AddSampling,       AddScatters,    AddSelection,   AddSignal,
          AddStrings,     AddUnary,          AddViews}) {
      add(registry);
    }
    return registry;
  }();
  return kRegistry;
}

const OperatorKind* FindOperator(std::string_view type) { return AllOperators().Find(type); }
std::vector<std::string> OperatorTypes() { return AllOperators().Types(); }

std::vector<Tensor> Evaluate(Threads& threads, const Node& node, std::span<const Tensor> inputs) {
  std::vector<Operand> operands(inputs.size() + node.outputs.size());
  std::vector<const Operand*> in;
  for (const Tensor& input : inputs) {
    Operand& operand = operands[in.size()] = Operand::Of(input);
    in.push_back(operand.known() ? &operand : nullptr);
  }
  std::vector<Operand*> out;
  for (const ValueId id : node.outputs) {
    out.push_back(id == kNoValue ? nullptr : &operands[in.size() + out.size()]);
  }

  const OperatorKind& kind = *FindOperator(node.type);
  const auto op = kind.bind(node);
  op->Infer(Inputs(in), Outputs(out));
  if (kind.traits.makes_outputs) return op->Make(threads, Inputs(in));
  std::vector<Tensor> results(out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    if (out[i] == nullptr || !out[i]->known()) continue;
    const Sizes sizes = out[i]->sizes();
    std::vector<int64_t> shape(sizes.begin(), sizes.end());
    results[i] = kind.traits.is_view ? Tensor(out[i]->dtype, shape, inputs[0].bytes(),
                                              std::make_shared<Tensor>(inputs[0]))
                                     : Tensor(out[i]->dtype, shape);
    out[i]->data = results[i].mutable_data();
  }
  const auto has_elements = [](const Tensor& result) { return !result.bytes().empty(); };
  if (!kind.traits.is_view && std::ranges::any_of(results, has_elements)) {
    op->Run(threads, Inputs(in), Outputs(out));
  }
  // So far, strings point into the inputs.
  for (Tensor& result : results) {
    if (result.dtype() == DType::kString) result = Operand::Of(result).Copy();
  }
  return results;
}

}  // namespace ingot
