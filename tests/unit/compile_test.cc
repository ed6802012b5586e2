#include "compile/compile.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compile/graph_file.h"
#include "graph/tensors.h"
#include "ops/attention.h"
#include "runtime/plan.h"

namespace ingot {
namespace {

constexpr int64_t kWidth = 128;

Tensor Random(std::vector<int64_t> shape, unsigned seed, float spread = 1) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal(0, spread);
  Tensor tensor(DType::kFloat32, std::move(shape));
  std::ranges::generate(Operand::Of(tensor).elements<float>(), [&] { return normal(engine); });
  return tensor;
}

// Two transformer layers, of which one row is read.
Graph Encoder(int64_t row, kernels::Band band = {}) {
  Graph graph;
  unsigned seed = 0;
  const auto linear = [&](ValueId x) {
    return graph.Emit("ingot.Linear", {x, graph.Constant(Random({kWidth, kWidth}, ++seed, 0.1f))});
  };
  ValueId x = graph.AddInput("x", DType::kFloat32, {1, Dim::UpTo(100), kWidth});
  for (int layer = 0; layer < 2; ++layer) {
    const ValueId mixed = graph.Emit("ingot.Attention", {linear(x), linear(x), linear(x)},
                                     AttentionSettings{4, 4, 32, 32, 0.2f, band}.ToAttributes());
    x = graph.Emit("Add", {linear(mixed), x});
    x = graph.Emit("LayerNormalization", {x, graph.Constant(Random({kWidth}, ++seed))});
  }
  graph.outputs = {{"y", graph.Emit("Gather", {x, graph.Int(row)}, {{"axis", 1}})}};
  return graph;
}

TEST(Plan, ReadsAViewOfAConstantOnceForEachSequence) {
  Graph graph;
  const ValueId sizes = graph.AddInput("sizes", DType::kInt64, {2});
  const ValueId rows = graph.Emit("Reshape", {graph.Constant(Random({8}, 1)), sizes});
  graph.outputs = {{"y", graph.Emit("RMSNormalization", {rows, graph.Constant(Random({4}, 2))})}};
  const Tensor given = IntVector({2, 4});
  std::vector<std::vector<float>> results;
  Plan(graph).Run(CallingThread(), {2, [&](size_t, size_t) { return Operand::Of(given); },
                                    [&](size_t, size_t, const Operand& y) {
                                      results.emplace_back(y.as<float>(), y.as<float>() + 8);
                                    }});
  EXPECT_EQ(results[1], results[0]);
}

double Distance(const Tensor& a, const Tensor& b) {
  double worst = a.shape() == b.shape() ? 0 : INFINITY;
  for (size_t i = 0; i < a.elements<float>().size(); ++i) {
    worst = std::max<double>(worst, std::abs(a.elements<float>()[i] - b.elements<float>()[i]));
  }
  return worst;
}

Tensor RunOnce(const Graph& graph, const Tensor& x) {
  return Plan(graph).Run(CallingThread(), {&x, 1})[0];
}

TEST(Optimize, ComputesOnlyTheRowThatIsRead) {
  const struct {
    const char* what;
    int64_t row;
    kernels::Band band;
    bool prunes;
  } cases[] = {{"the first row", 0, {}, true},
               {"the last row", -1, {}, true},
               {"the last row of a causal model", -1, {.after = 0}, true},
               {"the first row in a band", 0, {2, 2}, true},
               {"the last row in a band", -1, {2, 2}, true},
               {"a row in the middle", 3, {}, false}};
  const Tensor x = Random({1, 9, kWidth}, 100);
  for (const auto& [what, row, band, prunes] : cases) {
    Graph graph = Encoder(row, band);
    Optimize(CallingThread(), graph);
    const auto last =
        std::ranges::find(graph.nodes.rbegin(), graph.nodes.rend(), "ingot.Linear", &Node::type);
    EXPECT_EQ(graph.values[last->outputs[0]].shape[1] == 1, prunes) << what;
    EXPECT_LT(Distance(RunOnce(graph, x), RunOnce(Encoder(row, band), x)), 1e-5) << what;
  }
}

TEST(Compile, MovesProductsUpUntilTheCheckPasses) {
  const Tensor x = Random({1, 40, kWidth}, 100);
  const Tensor exact = RunOnce(Encoder(3), x);
  Check check{{{x}}, Distance, INFINITY};
  const Compiled free = Compile(CallingThread(), Encoder(3), Compute::kInt8, &check);
  EXPECT_EQ(free.promoted, 0U);

  check.limit = Distance(RunOnce(free.graph, x), exact) * 0.9;
  const Compiled tighter = Compile(CallingThread(), Encoder(3), Compute::kInt8, &check);
  EXPECT_GT(tighter.promoted, 0U);
  EXPECT_LT(tighter.promoted, tighter.products);
  EXPECT_LE(Distance(RunOnce(tighter.graph, x), exact), check.limit);

  check.limit = 0;
  const Compiled strictest = Compile(CallingThread(), Encoder(3), Compute::kInt8, &check);
  EXPECT_EQ(format_as(strictest.graph).find("=int"), std::string::npos);
}

TEST(Compile, MovesUpTheProductsBeforeAnInnerRowLeaps) {
  const auto promoted = [](size_t token) {
    Graph graph;
    const auto linear = [&](ValueId x) {
      return graph.Emit("ingot.Linear", {x, graph.Constant(Random({kWidth, kWidth}, x, 0.1f))});
    };
    const ValueId ids = graph.AddInput("ids", DType::kInt64, {1, 8});
    const Tensor table = Random({8, kWidth}, 1);
    const Operand rows = Operand::Of(table);
    for (size_t i = 0; i < kWidth; ++i) rows.as<float>()[token * kWidth + i] *= 500;
    const ValueId large = linear(graph.Emit("Gather", {graph.Constant(table), ids}));
    const ValueId scale = graph.Constant(Random({kWidth}, 2));
    graph.outputs = {{"y", linear(graph.Emit("LayerNormalization", {large, scale}))}};
    const std::vector<int64_t> tokens{0, 1, 2, 3, 4, 5, 6, 7};
    const Check check{{{MakeTensor<int64_t>({1, 8}, tokens)}}, Distance, INFINITY};
    return Compile(CallingThread(), graph, Compute::kInt16, &check).promoted;
  };
  EXPECT_EQ(promoted(3), 1U);
  EXPECT_EQ(promoted(0), 0U);
  EXPECT_EQ(promoted(7), 0U);
}

TEST(GraphFile, KeepsResultsAndInputLimits) {
  const Graph graph = Compile(CallingThread(), Encoder(0), Compute::kInt16).graph;
  Container container;
  SaveGraph(graph, container);
  const Tensor x = Random({1, 9, kWidth}, 100);
  EXPECT_EQ(Distance(RunOnce(LoadGraph(container), x), RunOnce(graph, x)), 0);
  EXPECT_THROW(RunOnce(LoadGraph(container), Random({1, 101, kWidth}, 100)), Error);
}

}  // namespace
}  // namespace ingot
