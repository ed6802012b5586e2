// KServe v2, the Open Inference Protocol, with Triton's binary tensors. An ONNX file has its own
// inputs and outputs; a model that embeds or classifies text takes strings.

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/operations.h"
#include "serve/routes.h"
#include "serve/tensor_codec.h"

namespace ingot::serve {
namespace {

constexpr unsigned kSpeaksTensors = kRunsTensors | kEmbeds | kClassifies;
using Infos = std::vector<TensorInfo>;

Infos InputsOf(const Served& served) {
  if (served.Can(kRunsTensors)) return served.session().inputs();
  return {{"text", DType::kString, std::vector<TensorInfo::Size>{""}}};
}

Infos OutputsOf(const Served& served) {
  if (served.Can(kRunsTensors)) return served.session().outputs();
  const bool embeds = served.Can(kEmbeds);
  const ModelInfo& info = served.model().info();
  const auto width = static_cast<int64_t>(embeds ? info.dimensions : info.labels.size());
  return {
      {embeds ? "embedding" : "scores", DType::kFloat32, std::vector<TensorInfo::Size>{"", width}}};
}

Json Describe(const Infos& infos) {
  Json all = Json::array();
  for (const TensorInfo& info : infos) {
    std::vector<int64_t> shape;
    for (const TensorInfo::Size& size : info.shape.value_or(std::vector<TensorInfo::Size>{""})) {
      shape.push_back(std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : -1);
    }
    all.push_back({{"name", info.name}, {"datatype", ProtocolName(info.dtype)}, {"shape", shape}});
  }
  return all;
}

std::map<std::string, Tensor> ReadInputs(const Call& call) {
  std::map<std::string, Tensor> tensors;
  std::string_view bytes = call.bytes;
  for (const Element entry : call.body.Require<std::vector<Element>>("inputs")) {
    const Fields input(entry, "an input");
    const std::string name(input.Require<std::string_view>("name"));
    At(fmt::format("the input {:?}", name), [&] {
      if (!tensors.emplace(name, ReadTensor(input, bytes)).second)
        throw UsageError("it is given twice");
    });
  }
  if (!bytes.empty()) throw UsageError("the body has {} bytes that no input claims", bytes.size());
  return tensors;
}

struct Wanted {
  std::vector<std::string> names;
  std::vector<bool> are_binary;
};

Wanted WantedOutputs(const Call& call, const Served& served) {
  const bool is_binary = call.body.Object("parameters").Flag("binary_data_output");
  const Infos outputs = OutputsOf(served);
  Wanted wanted;
  for (const Element entry :
       call.body.Find<std::vector<Element>>("outputs").value_or(std::vector<Element>())) {
    const Fields output(entry, "an output");
    const std::string name(output.Require<std::string_view>("name"));
    if (std::ranges::count(outputs, name, &TensorInfo::name) == 0)
      throw UsageError("the model has no output {:?}", name);
    if (std::ranges::count(wanted.names, name) > 0)
      throw UsageError("the output {:?} is named twice", name);
    const Fields parameters = output.Object("parameters");
    parameters.RequireUsual<size_t>("classification", 0);
    wanted.names.push_back(name);
    wanted.are_binary.push_back(parameters.Flag("binary_data", is_binary));
  }
  if (!wanted.names.empty()) return wanted;
  for (const TensorInfo& output : outputs) wanted.names.push_back(output.name);
  wanted.are_binary.resize(outputs.size(), is_binary);
  return wanted;
}

Reply WriteOutputs(const Call& call, const Served& served, const Wanted& wanted,
                   std::span<const Tensor> tensors) {
  std::string bytes;
  size_t i = 0;
  const std::string outputs = List(tensors, [&](const Tensor& tensor) {
    const std::string& name = wanted.names[i];
    std::string* destination = wanted.are_binary[i++] ? &bytes : nullptr;
    return At(fmt::format("the output {:?}", name),
              [&] { return WriteTensor(name, tensor, destination); });
  });
  Reply reply{.body = fmt::format(
                  R"({{"model_name":"{}","model_version":"1","id":{},"outputs":{}}})",
                  served.alias(), Quoted(call.body.Text("id").value_or(call.id())), outputs)};
  if (std::ranges::count(wanted.are_binary, true) == 0) return reply;
  reply.content_type = "application/octet-stream";
  reply.headers.emplace_back("inference-header-content-length", std::to_string(reply.body.size()));
  reply.body += bytes;
  return reply;
}

Job RunTensors(const Call& call, const Served& served, const Wanted& wanted) {
  // Only the size of its inputs hints at a graph's work. This is a token's id and mask.
  constexpr size_t kBytesPerRow = 16;
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  const auto run = [&call, &served, wanted, outputs](Items) {
    *outputs = served.session().Run(wanted.names, ReadInputs(call));
  };
  return {{.run = run, .least_rows = call.request.body.size() / kBytesPerRow},
          std::vector<Item>(1),
          [&call, &served, wanted, outputs](const Job&) {
            return WriteOutputs(call, served, wanted, *outputs);
          }};
}

// Scores are in the order of the model's labels.
std::vector<float> RowOf(const Served& served, const Item& item) {
  if (served.Can(kEmbeds)) return item.values;
  std::vector<float> scores;
  for (const std::string& label : served.model().info().labels) {
    const auto found = std::ranges::find(item.labels, label, &ScoredLabel::label);
    if (found == item.labels.end() || !found->head.empty()) {
      throw UsageError("a model with thresholds or several heads answers on /predict");
    }
    scores.push_back(found->score);
  }
  return scores;
}

Job RunTexts(const Call& call, const Served& served, const Wanted& wanted) {
  const std::map<std::string, Tensor> inputs = ReadInputs(call);
  const auto texts = inputs.find("text");
  if (inputs.size() != 1 || texts == inputs.end() || texts->second.dtype() != DType::kString ||
      texts->second.shape().size() != 1) {
    throw UsageError("this model takes one input: \"text\", of type BYTES and shape [n]");
  }
  const auto count = static_cast<size_t>(texts->second.shape()[0]);
  if (count == 0 || count > kMostInputs) throw UsageError("give from 1 to {} texts", kMostInputs);
  Job job{served.Can(kEmbeds) ? Embedding(served, {}) : Classifying(served, {})};
  for (size_t i = 0; i < count; ++i)
    job.items.push_back({call.decoded.emplace_back(texts->second.string(i))});
  job.finish = [&call, &served, wanted](const Job& done) {
    std::vector<float> rows;
    for (const Item& item : done.items)
      std::ranges::copy(RowOf(served, item), std::back_inserter(rows));
    const Tensor tensor(DType::kFloat32,
                        {std::ssize(done.items), std::ssize(rows) / std::ssize(done.items)},
                        std::as_bytes(std::span(rows)), nullptr);
    return WriteOutputs(call, served, wanted, {&tensor, 1});
  };
  return job;
}

}  // namespace

Outcome KserveServer(const Call&) {
  return Reply{.body = R"({"name":"ingot","version":")" INGOT_VERSION
                       R"(","extensions":["binary_tensor_data"]})"};
}

Outcome KserveModel(const Call& call) {
  const Served& served = call.Choose(kSpeaksTensors);
  return Reply{.body = Dump({{"name", served.alias()},
                             {"versions", {"1"}},
                             {"platform", "onnx_onnxv1"},
                             {"inputs", Describe(InputsOf(served))},
                             {"outputs", Describe(OutputsOf(served))}})};
}

Outcome KserveModelReady(const Call& call) {
  return Reply{.body = Dump({{"name", call.Choose(kAnything).alias()}, {"ready", true}})};
}

Outcome KserveInfer(const Call& call) {
  const Served& served = call.Choose(kSpeaksTensors);
  return (served.Can(kRunsTensors) ? RunTensors : RunTexts)(call, served,
                                                            WantedOutputs(call, served));
}

}  // namespace ingot::serve
