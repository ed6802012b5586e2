#include "ops/elementwise.h"

#include "base/error.h"
#include "ops/activations.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

using kernels::Opcode;

kernels::Stream StreamOf(const Operand& input, const Stretch& stretch, size_t index,
                         int64_t done = 0) {
  return {input.as<float>() + stretch.offsets[index] + done * stretch.steps[index],
          stretch.steps[index] == 0};
}

struct Elementwise {
  std::vector<kernels::Instruction> instructions;
  std::vector<int64_t> operands;

  explicit Elementwise(const Node& node)
      : operands(node.Get<std::vector<int64_t>>("operands", {})) {
    for (const std::string& name : node.Get<std::vector<std::string>>("steps", {})) {
      const auto instruction = InstructionNamed(name);
      if (!instruction) Node::RefuseAttribute("steps", "names an unknown step");
      instructions.push_back(*instruction);
    }
    bool is_valid = operands.size() == 2 * instructions.size() && !instructions.empty() &&
                    instructions.size() <= kMostElementwiseSteps &&
                    node.inputs.size() <= kMostStrided;
    for (size_t i = 0; i < operands.size(); ++i)
      is_valid = is_valid && static_cast<size_t>(operands[i]) < node.inputs.size() + i / 2;
    if (!is_valid) Node::RefuseAttribute("operands", "does not fit the steps");
  }
  void Infer(Inputs in, Outputs out) const {
    out[0].Set(DType::kFloat32, in[0].shape);
    for (size_t i = 0; i < in.size(); ++i) {
      RequireFloat32(in[i]);
      out[0].shape = Broadcast(out[0].shape, in[i].shape);
    }
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    // All steps' blocks together stay in the L1 cache.
    constexpr int64_t kBlock = 256;
    absl::InlinedVector<Sizes, kMostStrided> strides;
    for (size_t i = 0; i < in.size(); ++i)
      strides.push_back(BroadcastStrides(in[i], out[0].rank()));
    ForEachStretch(threads, out[0].sizes(), strides, [&](const Stretch& stretch) {
      alignas(64) float blocks[kMostElementwiseSteps][kBlock];
      std::array<kernels::Stream, kMostStrided + kMostElementwiseSteps> streams;
      for (int64_t done = 0; done < stretch.length; done += kBlock) {
        for (size_t i = 0; i < in.size(); ++i) streams[i] = StreamOf(in[i], stretch, i, done);
        for (size_t step = 0; step < instructions.size(); ++step) {
          float* result = step + 1 < instructions.size()
                              ? blocks[step]
                              : out[0].as<float>() + stretch.position + done;
          kernels::Calculate(instructions[step], streams[operands[2 * step]],
                             streams[operands[2 * step + 1]],
                             std::min(kBlock, stretch.length - done), result);
          streams[in.size() + step] = {result, false};
        }
      }
    });
  }
};

}  // namespace

std::string StepName(const Node& node) {
  return node.type == "Gelu" && node.Text("approximate", "none") == "tanh" ? "GeluTanh" : node.type;
}

std::optional<kernels::Instruction> InstructionNamed(std::string_view name) {
  constexpr auto kOpcodes = std::to_array<std::pair<std::string_view, Opcode>>({
      {"Add", Opcode::kAdd},
      {"Sum", Opcode::kAdd},
      {"Sub", Opcode::kSub},
      {"Mul", Opcode::kMul},
      {"Div", Opcode::kDiv},
      {"Min", Opcode::kMin},
      {"Max", Opcode::kMax},
      {"PRelu", Opcode::kLeaky},
      {"LeakyRelu", Opcode::kLeaky},
      {"Neg", Opcode::kNeg},
      {"Abs", Opcode::kAbs},
      {"Sqrt", Opcode::kSqrt},
      {"Exp", Opcode::kExp},
  });
  for (const auto& [type, opcode] : kOpcodes) {
    if (type == name) return kernels::Instruction{opcode};
  }
  const kernels::Activation activation = ActivationNamed(name);
  if (activation == kernels::Activation::kNone) return std::nullopt;
  return kernels::Instruction{Opcode::kActivate, activation};
}

void Calculate(Threads& threads, kernels::Instruction instruction, const Operand& a,
               const Operand& b, const Operand& out) {
  const std::array strides{BroadcastStrides(a, out.rank()), BroadcastStrides(b, out.rank())};
  ForEachStretch(threads, out.sizes(), strides, [&](const Stretch& stretch) {
    kernels::Calculate(instruction, StreamOf(a, stretch, 0), StreamOf(b, stretch, 1),
                       stretch.length, out.as<float>() + stretch.position);
  });
}

void AddElementwise(Registry& registry) {
  registry.Add<Elementwise>("ingot.Elementwise", {.elementwise = true});
}

}  // namespace ingot
