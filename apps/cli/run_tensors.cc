// `ingot run` on an .npz or .npy file: raw tensors in, raw tensors out.

#include <absl/strings/match.h>

#include <cmath>
#include <cstdio>

#include "base/json.h"
#include "base/json_text.h"
#include "commands.h"
#include "graph/operand.h"
#include "graph/tensors.h"
#include "ingot/session.h"
#include "tables/input_cast.h"
#include "tables/tensor_files.h"

namespace ingot::cli {
namespace {

void RequireOnlyTensorOptions(const Options& options) {
  if (options.files.size() > 1 || !options.texts.empty() || !options.inputs.empty() ||
      !options.params.empty() || options.column || !options.kept.empty() || options.resumes ||
      options.records_errors || options.file_format || !options.loading.task.empty()) {
    throw UsageError(
        "a NumPy file holds all inputs of one run, so no option for texts or tasks goes with it");
  }
  if (!options.output.empty() && !absl::EndsWithIgnoreCase(options.output, ".npz"))
    throw UsageError("tensors are written to an .npz file");
  std::error_code absent;
  if (std::filesystem::equivalent(options.output, options.files[0], absent))
    throw UsageError("-o would replace the input");
}

// The first `most`, flat. JSON has no infinity or NaN, so those are strings.
Json ElementsOf(const Tensor& tensor, size_t most) {
  Json elements = Json::array();
  const DType dtype = tensor.dtype();
  for (size_t i = 0; i < std::min(most, Operand::Of(tensor).count()); ++i) {
    const auto as = [&](DType wide, auto number) {
      Convert(dtype, &tensor.bytes()[i * ByteSize(dtype)], 1, wide, &number);
      return number;
    };
    if (IsContainer(dtype)) {
      const Tensor& item = tensor.elements<Tensor>()[i];
      elements.push_back({{"dtype", Name(item.dtype())},
                          {"shape", item.shape()},
                          {"data", ElementsOf(item, most)}});
    } else if (dtype == DType::kString) {
      elements.push_back(tensor.string(i));
    } else if (IsInteger(dtype)) {
      elements.push_back(dtype == DType::kUint64 ? Json(as(dtype, uint64_t()))
                                                 : Json(as(DType::kInt64, int64_t())));
    } else {
      const double number = as(DType::kFloat64, 0.0);
      elements.push_back(std::isfinite(number) ? Json(number) : Json(fmt::to_string(number)));
    }
  }
  return elements;
}

}  // namespace

void RunTensorsCommand(const Options& options, Console& console) {
  constexpr size_t kShownElements = 8;
  RequireOnlyTensorOptions(options);
  const Compute compute = options.loading.compute.value_or(Compute::kFp32);
  const Session session(
      options.model,
      {.compute = compute, .threads = options.loading.threads, .profile = options.loading.profile});
  if (options.shows_plan) std::fputs(session.PlanText().c_str(), stderr);
  NamedTensors inputs = ReadTensors(options.files[0], session.inputs());
  for (auto& [name, tensor] : inputs) {
    tensor = CastFor(session.InputNamed(name), tensor, [&](auto& note) { console.Note(note); });
  }
  const std::vector<Tensor> outputs = session.Run({}, inputs);
  std::fputs(session.ProfileTable().c_str(), stderr);

  NamedTensors named;
  for (size_t i = 0; i < outputs.size(); ++i) named[session.outputs()[i].name] = outputs[i];
  if (!options.output.empty()) WriteNpz(options.output, named);
  const Format format = options.format.value_or(Format::kText);
  Json results = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = session.outputs()[i].name;
    const Operand type = Operand::Of(outputs[i]);
    if (format == Format::kText) {
      console.Print(fmt::format("{:?}: {} {}{}\n", name, type,
                                Dump(ElementsOf(outputs[i], kShownElements)),
                                type.count() > kShownElements ? " …" : ""));
      continue;
    }
    Json result{{"name", name}, {"dtype", Name(type.dtype)}, {"shape", outputs[i].shape()}};
    if (options.output.empty()) result["data"] = ElementsOf(outputs[i], SIZE_MAX);
    format == Format::kJson ? results.push_back(std::move(result))
                            : console.Print(Dump(result) + "\n");
  }
  if (format != Format::kJson) return;
  const Json model{{"name", options.model}, {"runtime", "onnx"}, {"compute", Name(compute)}};
  console.Print(Dump({{"schema_version", 1}, {"model", model}, {"results", results}}) + "\n");
}

}  // namespace ingot::cli
