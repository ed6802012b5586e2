#include "small_models.h"

#include <onnx/defs/parser.h>

#include <cmath>

#include "base/bytes.h"
#include "base/file.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

constexpr std::string_view kEncoder = R"(
  encoder (int64[n, m] input_ids) => (float[n, m, 4] last_hidden_state, float[n, 2] logits)
      <int64[1] last = {2}, int64[1] rows = {1}, float[4] speeds = {0.1, 0.7, 1.3, 2.9},
       float[4, 2] weights = {1, -2, 3, 0.5, -1, 1, 2, -3}> {
    numbers = Cast<to = 1>(input_ids)
    column = Unsqueeze(numbers, last)
    angles = Mul(column, speeds)
    last_hidden_state = Cos(angles)
    mean = ReduceMean<keepdims = 0>(last_hidden_state, rows)
    logits = MatMul(mean, weights)
  })";

// All tensors start at the same byte.
std::string Checkpoint(const Json& shapes) {
  static const std::vector<float> kNumbers = [] {
    std::vector<float> numbers(1 << 14);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = 0.21f + 0.2f * std::sin(i * i);
    return numbers;
  }();
  Json header = Json::object();
  for (const auto& [name, shape] : shapes.items()) {
    const size_t size =
        CheckedByteSize(DType::kFloat32, Require<std::vector<int64_t>>(shapes, name));
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {0, size}}};
  }
  return Safetensors(header.dump(), AsText(std::as_bytes(std::span(kNumbers))));
}

}  // namespace

std::string OnnxFromText(std::string_view graph, int opset) {
  const std::string text =
      fmt::format(R"(<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "local": 1]> {})",
                  opset, graph);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  return model.SerializeAsString();
}

void WriteModel(const ScratchFolder& folder, const Json& files) {
  folder.Write("config.json", "{}");
  folder.Write("vocab.txt", "[CLS]\n[PAD]\n[SEP]\n[UNK]\n[MASK]\nthe\na\nof\ndog\n##s\n.\n");
  for (const auto& [name, content] : files.items()) {
    Confined(name);
    folder.Write(name, name.ends_with(".onnx")          ? OnnxFromText(kEncoder)
                       : name.ends_with(".safetensors") ? Checkpoint(content)
                       : content.is_string()            ? content.get<std::string>()
                                                        : content.dump());
  }
}

std::string Safetensors(std::string_view header, std::string_view data) {
  const uint64_t length = header.size();
  return fmt::format("{}{}{}", AsText(std::as_bytes(std::span(&length, 1))), header, data);
}

}  // namespace ingot
