#include "ops/operator.h"

#include <algorithm>

#include "base/error.h"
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

const OperatorKind* FindOperator(std::string_view type) {
  static const Registry kRegistry = [] {
    Registry registry;
    for (const auto add : {AddAttention, AddBinary, AddCompress, AddConvolution, AddExperts,
                           AddQuantised, AddGathers, AddGenerators, AddMovement, AddNorms,
                           AddProducts, AddReductions, AddRelativePositions, AddUnary, AddViews}) {
      add(registry);
    }
    for (const auto add : {AddChannelNorms, AddPooling, AddResize}) add(registry);
    return registry;
  }();
  return kRegistry.Find(type);
}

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
  return results;
}

}  // namespace ingot
