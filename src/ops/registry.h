#pragma once

#include <map>
#include <string>

#include "ops/operator.h"

namespace ingot {

class Registry {
 public:
  // An operator is a struct with Infer() and Run(). If it has attributes, it is constructed from
  // the node and any `arguments`, and that is where differences between opsets end.
  template <class Op, class... Arguments>
  void Add(std::string type, Traits traits = {}, Arguments... arguments) {
    const auto bind = [=](const Node& node) -> std::unique_ptr<Operator> {
      if constexpr (std::is_empty_v<Op>) {
        return std::make_unique<Bound<Op>>(Op());
      } else {
        return std::make_unique<Bound<Op>>(Op(node, arguments...));
      }
    };
    kinds_.emplace(std::move(type), OperatorKind{bind, traits});
  }

  const OperatorKind* Find(std::string_view type) const;

 private:
  template <class Op>
  class Bound final : public Operator {
   public:
    explicit Bound(Op op) : op_(std::move(op)) {}
    void Infer(Inputs in, Outputs out) const override { op_.Infer(in, out); }
    void Run(Threads& threads, Inputs in, Outputs out) const override { op_.Run(threads, in, out); }

   private:
    Op op_;
  };

  std::map<std::string, OperatorKind, std::less<>> kinds_;
};

// One per file of operators.
void AddAttention(Registry& registry);
void AddBinary(Registry& registry);
void AddChannelNorms(Registry& registry);
void AddCompress(Registry& registry);
void AddConvolution(Registry& registry);
void AddExperts(Registry& registry);
void AddQuantised(Registry& registry);
void AddGathers(Registry& registry);
void AddGenerators(Registry& registry);
void AddMovement(Registry& registry);
void AddNorms(Registry& registry);
void AddPooling(Registry& registry);
void AddProducts(Registry& registry);
void AddReductions(Registry& registry);
void AddRelativePositions(Registry& registry);
void AddResize(Registry& registry);
void AddUnary(Registry& registry);
void AddViews(Registry& registry);

}  // namespace ingot
