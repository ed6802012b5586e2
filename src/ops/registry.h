#pragma once

#include <map>
#include <string>

#include "ops/operator.h"

namespace ingot {

class Registry {
 public:
  // An operator is a struct with Infer(), and Run() or Make(). If it has attributes, it is
  // constructed from the node and any `arguments`, and that is where differences between opsets
  // end.
  template <class Op, class... Arguments>
  void Add(std::string type, Traits traits = {}, Arguments... arguments) {
    traits.makes_outputs = requires { &Op::Make; };
    traits.has_bodies = requires { &Op::PlanBodies; };
    const bool takes_containers = traits.takes_containers;
    const auto bind = [=](const Node& node) -> std::unique_ptr<Operator> {
      if constexpr (std::is_empty_v<Op>) {
        return std::make_unique<Bound<Op>>(Op(), takes_containers);
      } else {
        return std::make_unique<Bound<Op>>(Op(node, arguments...), takes_containers);
      }
    };
    kinds_.emplace(std::move(type), OperatorKind{bind, traits});
  }

  const OperatorKind* Find(std::string_view type) const;
  std::vector<std::string> Types() const;

 private:
  static void RequireTensors(Inputs in);

  template <class Op>
  class Bound final : public Operator {
   public:
    Bound(Op op, bool takes_containers) : op_(std::move(op)), takes_containers_(takes_containers) {}
    void Infer(Inputs in, Outputs out) const override {
      if (!takes_containers_) RequireTensors(in);
      op_.Infer(in, out);
    }
    void Run(Threads& threads, Inputs in, Outputs out) const override {
      if constexpr (!requires { &Op::Make; }) op_.Run(threads, in, out);
    }
    std::vector<Tensor> Make(Threads& threads, Inputs in) const override {
      if constexpr (requires { &Op::Make; }) return op_.Make(threads, in);
      return {};
    }
    void PlanBodies(BodyPlanner plan) override {
      if constexpr (requires { &Op::PlanBodies; }) op_.PlanBodies(plan);
    }

   private:
    Op op_;
    bool takes_containers_;
  };

  std::map<std::string, OperatorKind, std::less<>> kinds_;
};

// One per file of operators.
void AddAlgebra(Registry& registry);
void AddAttention(Registry& registry);
void AddBinary(Registry& registry);
void AddCasts(Registry& registry);
void AddChannelNorms(Registry& registry);
void AddCompress(Registry& registry);
void AddContainers(Registry& registry);
void AddControlFlow(Registry& registry);
void AddConvolution(Registry& registry);
void AddDetection(Registry& registry);
void AddElementwise(Registry& registry);
void AddExperts(Registry& registry);
void AddGathers(Registry& registry);
void AddGenerators(Registry& registry);
void AddIntegerProducts(Registry& registry);
void AddMovement(Registry& registry);
void AddNorms(Registry& registry);
void AddPooling(Registry& registry);
void AddProducts(Registry& registry);
void AddQuantisation(Registry& registry);
void AddRandom(Registry& registry);
void AddRearrangements(Registry& registry);
void AddRecurrent(Registry& registry);
void AddReductions(Registry& registry);
void AddRelativePositions(Registry& registry);
void AddResize(Registry& registry);
void AddSampling(Registry& registry);
void AddScatters(Registry& registry);
void AddSelection(Registry& registry);
void AddSignal(Registry& registry);
void AddStrings(Registry& registry);
void AddUnary(Registry& registry);
void AddViews(Registry& registry);

}  // namespace ingot
