// The plugin in the oldest ONNX Runtime that it supports, through the host's C API.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <onnxruntime_cxx_api.h>

#include <cstring>
#include <numeric>
#include <thread>

namespace {

constexpr int64_t kWidth = 64;

Ort::ValueInfo Rows(const char* name) {
  const std::vector<std::string> axes{"rows", ""};
  const Ort::TensorTypeAndShapeInfo tensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {-1, kWidth},
                                           &axes);
  return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
}

// y = x * w + b, where w doubles its input and b is 0, 1, 2 and so on. The host frees both once the
// session is made, and nothing may fall back to its own provider.
Ort::Session Doubler(Ort::Env& env, int threads) {
  Ort::Graph graph;
  std::vector<Ort::ValueInfo> inputs;
  std::vector<Ort::ValueInfo> outputs;
  inputs.push_back(Rows("x"));
  outputs.push_back(Rows("y"));
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  Ort::AllocatorWithDefaultOptions allocator;
  const std::array shape{kWidth, kWidth};
  Ort::Value w = Ort::Value::CreateTensor<float>(allocator, shape.data(), 2);
  Ort::Value b = Ort::Value::CreateTensor<float>(allocator, shape.data(), 1);
  for (int64_t i = 0; i < kWidth * kWidth; ++i) {
    w.GetTensorMutableData<float>()[i] = i / kWidth == i % kWidth ? 2 : 0;
  }
  std::iota(b.GetTensorMutableData<float>(), b.GetTensorMutableData<float>() + kWidth, 0.0f);
  graph.AddInitializer("w", w, false);
  graph.AddInitializer("b", b, false);
  Ort::Node product("MatMul", "", "product", {"x", "w"}, {"p"});
  Ort::Node sum("Sum", "", "sum", {"p", "b"}, {"y"});
  graph.AddNode(product);
  graph.AddNode(sum);
  Ort::Model model(std::vector<Ort::Model::DomainOpsetPair>{{"", 17}});
  model.AddGraph(graph);

  std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice device) {
    return std::strcmp(device.EpName(), "IngotExecutionProvider") != 0;
  });
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(
      env, devices, std::unordered_map<std::string, std::string>{{"compute", "fp32"}});
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  options.SetIntraOpNumThreads(threads);
  return {env, model, options};
}

void ExpectDoubles(Ort::Session& session, int64_t rows) {
  std::vector<float> x(rows * kWidth);
  std::iota(x.begin(), x.end(), 0.0f);
  const std::array shape{rows, kWidth};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const auto input = Ort::Value::CreateTensor(memory, x.data(), x.size(), shape.data(), 2);
  const std::array names{"x", "y"};
  const auto outputs = session.Run(Ort::RunOptions(), names.data(), &input, 1, &names[1], 1);
  ASSERT_EQ(outputs[0].GetTensorTypeAndShapeInfo().GetShape(), std::vector({rows, kWidth}));
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_EQ(outputs[0].GetTensorData<float>()[i], 2 * x[i] + static_cast<float>(i % kWidth));
  }
}

TEST(Plugin, RegistersAgainAfterItWasUnloaded) {
  Ort::Env env;
  for (const char* name : {"ingot", "any other name"}) {
    env.RegisterExecutionProviderLibrary(name, PLUGIN);
    {
      Ort::Session first = Doubler(env, 1);
      Ort::Session second = Doubler(env, 2);
      ExpectDoubles(first, 3);
      ExpectDoubles(second, 300);
    }
    env.UnregisterExecutionProviderLibrary(name);
  }
}

void RunConcurrently(int threads) {
  Ort::Env env;
  env.RegisterExecutionProviderLibrary("ingot", PLUGIN);
  Ort::Session session = Doubler(env, threads);
  std::vector<std::jthread> callers;
  for (const int64_t rows : {1, 70, 500}) {
    callers.emplace_back([&session, rows] {
      for (int64_t more = 0; more < 20; ++more) ExpectDoubles(session, rows + more);
    });
  }
}

TEST(Plugin, TakesConcurrentRunsOnTheCallersAlone) { RunConcurrently(1); }
TEST(Plugin, TakesConcurrentRunsOnTheHostsPool) { RunConcurrently(3); }

TEST(Plugin, RefusesAnOldHostWithoutAskingForANewApi) {
  const OrtApiBase old{[](uint32_t version) noexcept {
                         EXPECT_LE(version, 23U);
                         return OrtGetApiBase()->GetApi(version);
                       },
                       []() noexcept { return "1.23.2"; }};
  void* library = dlopen(PLUGIN, RTLD_NOW);
  ASSERT_NE(library, nullptr);
  const auto create = reinterpret_cast<CreateEpApiFactoriesFn>(dlsym(library, "CreateEpFactories"));
  OrtEpFactory* factory = nullptr;
  size_t count = 1;
  const Ort::Status status(create("ingot", &old, nullptr, &factory, 1, &count));
  EXPECT_EQ(status.GetErrorMessage(), "ingot needs ONNX Runtime 1.24 or newer, not 1.23.2");
  EXPECT_EQ(count, 0U);
  dlclose(library);
}

}  // namespace
