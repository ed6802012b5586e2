// Inputs that once broke ingot, found by the fuzzers or by reading.

#include <gtest/gtest.h>

#include "base/packed_json.h"
#include "compile/graph_file.h"
#include "graph/tensors.h"
#include "ingot/model.h"
#include "ingot/session.h"
#include "runtime/plan.h"
#include "small_models.h"
#include "tasks/load.h"
#include "tasks/precompiled.h"

namespace ingot {
namespace {

// The message of the Error that `work` throws.
std::string Refusal(absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "it is not refused";
}

#define EXPECT_REFUSED(work, message) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, message, Refusal([&] { work; }))

TEST(ParseJson, KeepsTheFirstPlaceAndTheLastValueOfAKey) {
  EXPECT_EQ(ParseJson(R"({"b": 1, "a": [{}, [2.5]], "b": null})").dump(),
            R"({"b":null,"a":[{},[2.5]]})");
}

TEST(UnpackJson, RefusesDeepNesting) {
  EXPECT_REFUSED(UnpackJson(std::string(1'000'000, '\x91')), "nested more than 256 deep");
}

TEST(ParseJson, GivesNoIntegerForANumberOutOfRange) {
  EXPECT_EQ(Require<int>(ParseJson(R"({"a": 512.0})"), "a"), 512);
  EXPECT_REFUSED(Require<size_t>(ParseJson(R"({"a": 1e300})"), "a"), "has the wrong type");
}

// Of a graph that has no inputs, as doubles.
std::vector<double> ResultOf(std::string_view graph) {
  const Tensor result = Session(AsBytes(OnnxFromText(graph, 23))).Run({}, {})[0];
  const Tensor wide = Converted(result, DType::kFloat64);
  return {wide.elements<double>().begin(), wide.elements<double>().end()};
}

TEST(BadModel, HasArithmeticThatIsDefined) {
  const struct {
    const char *what, *graph;
    std::vector<double> expected;
  } cases[] = {
      {"a power saturates",
       "g () => (y) <int32[2] x = {9, -9}, float[2] p = {99, 0.5}> { y = Pow(x, p) }",
       {INT32_MAX, 0}},
      {"a range among large integers",
       R"(g () => (y)
          <int64 a = {9007199254740992}, int64 b = {9007199254740993}, int64 step = {1}> {
          r = Range(a, b, step) y = Sub(r, a) })",
       {0}},
      {"a mean's count does not wrap",
       "g () => (y) <int64[1] s = {256}> { x = ConstantOfShape<value = int8[1] {0}>(s) y = "
       "ReduceMean(x) }",
       {0}},
  };
  for (const auto& [what, graph, expected] : cases) EXPECT_EQ(ResultOf(graph), expected) << what;
}

TEST(BadModel, IsRefused) {
  const struct {
    const char *what, *graph, *message;
  } cases[] = {
      {"a past beside an input of unknown rank", R"(g (x, float[2, 1, 1, 1, 1] past) => (y)
          <float[1, 3] w = {1, 2, 3}> { y = com.microsoft.Attention<num_heads = 1>(x, w, , , past) })",
       "the input \"x\" is missing"},
      {"a factor left out beside one of unknown rank", R"(g (x) => (y) { y = Mul(, x) })",
       "is missing"},
      {"a mode that no opset has", R"(g (float[1, 1, 1, 1] x, float[1, 1, 1, 2] grid) => (y) {
          y = GridSample<padding_mode = "zero">(x, grid) })",
       "is not one of zeros, border, reflection"},
      {"a pattern that cuts a character", R"(g (string[1] x) => (y) {
          y = RegexFullMatch<pattern = "\\C.">(x) })",
       "is not valid"},
      {"sines of another rank",
       R"(g (float[1, 1, 2] x, float[1, 1, 1] cosines, float sines) => (y) {
          y = RotaryEmbedding<num_heads = 1>(x, cosines, sines) })",
       "expected rank 3"},
      {"heads whose sum overflows", R"(g (float[1, 1, 4] x) => (y) {
          y = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 9223372036854775807>(x) })",
       "is too large"},
      {"an empty tensor with long axes", R"(g () => (y)
          <float[0] x = {}, int64[3] s = {0, 4294967296, 4294967296}> { y = Reshape<allowzero = 1>(x, s) })",
       "overflows"},
  };
  for (const auto& [what, graph, message] : cases) EXPECT_REFUSED(ResultOf(graph), message) << what;
}

TEST(BadModel, TakesAnyByteButZeroAsTrue) {
  const Session session(AsBytes(OnnxFromText(R"(g (bool[3] fed) => (a, b, c)
      <float[3] x = {5, 6, 7}, bool[3] stored = {2, 0, 255}, uint8[3] bytes = {2, 0, 255}> {
    cast = BitCast<to = 9>(bytes)
    a = Compress(x, stored) b = Compress(x, cast) c = Compress(x, fed)
  })",
                                             26)));
  const Tensor fed(DType::kBool, {3}, AsBytes({"\2\0\xFF", 3}), nullptr);
  for (const Tensor& kept : session.Run({}, {{"fed", fed}}))
    EXPECT_TRUE(std::ranges::equal(kept.elements<float>(), std::array{5, 7}));
}

// The graph of y = Relu(x), as its file holds it, with one value replaced.
Container ForgedGraph(const char* pointer, const char* value) {
  Graph graph;
  graph.outputs = {{"y", graph.Emit("Relu", {graph.AddInput("x", DType::kFloat32, {1, 1, 4})})}};
  Container container;
  SaveGraph(graph, container);
  Json stored = UnpackJson(container.Text("graph"));
  stored[Json::json_pointer(pointer)] = ParseJson(value);
  container.Keep("graph", PackJson(stored));
  return container;
}

TEST(ForgedFile, HasItsGraphChecked) {
  const struct {
    const char *what, *pointer, *value, *message;
  } cases[] = {
      {"a cycle", "/nodes/0/1", "[1]", "damaged at the value 1"},
      {"a value made twice", "/nodes/0/2", "[0]", "damaged at the value 0"},
      {"an output that nothing makes", "/nodes", "[]", "damaged at the value 1"},
      {"a node without outputs", "/nodes/0/2", "[]", "has no outputs"},
      {"an unknown type", "/inputs/0/2", "77", "element type 77"},
      {"a wrong form", "/nodes/0", "3", "the compiled file is damaged"},
      {"more captures than inputs", "/nodes/0/3",
       R"([["body", 7, {"values": [], "inputs": [], "nodes": [], "outputs": [], "captures": 9}]])",
       "more outer values"},
      {"blocks of no size", "/nodes/0",
       R"(["ingot.PackedExperts", [0], [1], [["compute", 2, "fp32"], ["bits", 0, 4], ["inner", 0, 8],
           ["channels", 0, 8], ["chosen", 0, 1], ["experts", 0, 1]], 1, ""])",
       "cannot be in such blocks"},
      {"a size that overflows", "/nodes/0",
       R"(["ingot.Sizes", [0], [1], [["terms", 3, [0, 9223372036854775807, 0, 2, -1, -1, -1, -1]]], 1, ""])",
       "overflows"},
      {"columns whose difference wraps", "/nodes/0",
       R"(["ingot.Rotary", [0, 0, 0], [1], [["span", 3, [9223372036854775807, -9223372036854775805]]], 1, ""])",
       "the columns are outside"},
  };
  const Tensor x = MakeTensor<float>({1, 1, 4}, std::array{1.f, 2.f, 3.f, 4.f});
  for (const auto& [what, pointer, value, message] : cases) {
    EXPECT_REFUSED(Plan(LoadGraph(ForgedGraph(pointer, value))).Run(CallingThread(), {&x, 1}),
                   message)
        << what;
  }
}

TEST(ForgedFile, CannotChangeTheTokenizerOrMisdescribeTheGraph) {
  const ScratchFolder folder;
  setenv("INGOT_CACHE", "/dev/null", 1);
  WriteModel(folder, ParseJson(R"({"onnx/model.onnx": "", "config.json": {
      "architectures": ["BertForSequenceClassification"], "id2label": {"0": "a", "1": "b"}}})"));
  const std::array<std::string_view, 1> texts{"the dogs"};
  const float expected = Model(folder.path()).Classify(texts)[0].labels[0].score;
  const struct {
    const char *pointer, *value;
    bool is_used;
  } cases[] = {{"/similarity", R"("dot")", true}, {"/task", "99", false},
               {"/readings", "[]", false},        {"/readings/0/labels", "[]", false},
               {"/token_states", "true", false},  {"/most_tokens", "1", false}};
  for (const auto& [pointer, value, is_used] : cases) {
    ModelFiles files(folder.path(), "");
    Container compiled = Load(files, {}, CallingThread(), CacheUse::kWriteOnly).compiled;
    Json recipe = UnpackJson(compiled.Text("recipe"));
    recipe[Json::json_pointer(pointer)] = ParseJson(value);
    recipe["runtime"] = "forged";
    compiled.Keep("recipe", PackJson(recipe));
    compiled.Keep("vocabulary trie", std::string(8, '\x7F'));
    StampPrecompiled(files, Compute::kInt16, compiled);
    compiled.Save(folder.path() / kPrecompiledFile);
    const Model model(folder.path());
    EXPECT_EQ(model.info().runtime == "forged", is_used) << pointer;
    EXPECT_EQ(model.Classify(texts)[0].labels[0].score, expected) << pointer;
  }
}

}  // namespace
}  // namespace ingot
