#include <cmath>
#include <numbers>

#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

Pattern ProductOf(const Pattern& a, const Pattern& b, const Pattern& c) {
  return a * b * c | a * c * b | b * c * a;
}

Rule FuseGelu() {
  const Pattern x;
  const Pattern erf = Pattern::Op("Erf", {x / std::numbers::sqrt2 | x * (1 / std::numbers::sqrt2)});
  return FormulaRule("gelu", {"Mul"}, ProductOf(x, 0.5, erf + 1), x,
                     [=](Rewriter& graph, const Match& m) { return graph.Emit("Gelu", {m[x]}); });
}

Rule FuseGeluTanh() {
  const Pattern x;
  const Pattern cube = Pattern::Op("Pow", {x, 3}) | x * x * x;
  const Pattern tanh =
      Pattern::Op("Tanh", {(x + cube * 0.044715) * std::sqrt(2 / std::numbers::pi)});
  return FormulaRule("gelu-tanh", {"Mul"}, ProductOf(x, 0.5, tanh + 1), x,
                     [=](Rewriter& graph, const Match& m) {
                       return graph.Emit("Gelu", {m[x]}, {{"approximate", "tanh"}});
                     });
}

Rule FuseSilu() {
  const Pattern x;
  return FormulaRule(
      "silu", {"Mul"}, x * Pattern::Op("Sigmoid", {x}), x,
      [=](Rewriter& graph, const Match& m) { return graph.Emit("ingot.Silu", {m[x]}); });
}

}  // namespace

Rules ActivationFusions() { return {FuseGelu(), FuseGeluTanh(), FuseSilu()}; }

}  // namespace ingot
