#include <fmt/ranges.h>

#include "graph/tensors.h"
#include "toolchain/catalog_entries.h"
#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/evaluation.h"
#include "toolchain/source.h"

namespace ingot::toolchain {
namespace {

Json Ports(const std::vector<TensorInfo>& ports) {
  Json list = Json::array();
  for (const TensorInfo& port : ports) {
    Json shape = port.shape ? Json::array() : Json();
    for (const auto& size : port.shape.value_or(std::vector<TensorInfo::Size>())) {
      std::visit([&](const auto& value) { shape.push_back(value); }, size);
    }
    list.push_back({{"name", port.name}, {"dtype", Name(port.dtype)}, {"shape", shape}});
  }
  return list;
}

// Scales, zero points and biases are vectors or scalars, and are not counted as weights.
Json DescribeOnnx(const StoredModel& model) {
  std::map<ValueId, uint64_t> counts;
  for (const Node& node : model.graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || !model.graph.values[id].is_constant()) continue;
      counts[id] = model.graph.values[id].count();
    }
    if (node.type.ends_with("MatMulNBits")) counts[node.Needed(1)] = node.Int("K") * node.Int("N");
  }
  uint64_t parameters = 0;
  for (const auto& [id, count] : counts) parameters += count;
  return {{"precision", PrecisionOf(model.graph)},
          {"parameters", parameters},
          {"bytes", FileBytes(model.files)},
          {"data_files", Paths(model.files.begin() + 1, model.files.end())},
          {"opsets", model.opsets},
          {"inputs", Ports(model.inputs)},
          {"outputs", Ports(model.outputs)},
          {"operators", OperatorCounts(model.graph)}};
}

Json DescribeCheckpoint(Source& source) {
  const Description& model = source.description();
  try {
    RequireFamily(Config(model.config));
    if (!HasCheckpoint(source.files(), model.folder)) CheckpointFiles(source.files(), model.folder);
  } catch (const Error& error) {
    return {{"supported", false}, {"reason", error.what()}};
  }
  const Task task = source.RequireTask();
  Json inputs = {"input_ids", "attention_mask"};
  if (Config(model.config).Int("type_vocab_size", 0) > 1) inputs.push_back("token_type_ids");
  const Head head = HeadOf(task);
  return {{"supported", true},
          {"inputs", TakesImages(task) ? Json{"pixel_values"} : inputs},
          {"outputs", head == Head::kSpan
                          ? Json::array({"start_logits", "end_logits"})
                          : Json{head == Head::kNone ? "last_hidden_state" : "logits"}}};
}

Report ListTasks() {
  Report report{.tables = {{"Tasks", {"task", "metrics"}}}};
  for (const Task task : AllTasks()) {
    const Json metrics = Scheme::Of(task).metrics;
    report.data["tasks"].push_back({{"name", Name(task)}, {"metrics", metrics}});
    report.tables[0].rows.push_back({{std::string(Name(task))}, {TextOf(metrics)}});
  }
  return report;
}

Report OfFacts(const Json& facts) { return {facts, {Facts("Model", facts)}}; }

}  // namespace

Report Inspect(const Request& request) {
  if (request.lists) return ListTasks();
  const std::string& name = request.models[0];
  if (name.ends_with(".ingot"))
    return OfFacts(At(name, [&] { return ParseJson(Container::Map(name).Text("facts")); }));
  Source source(name, ResolveConfig(request.config_file, request.flags), Source::Need::kNothing);
  Json facts = {{"model", name},
                {"kind", source.is_checkpoint() ? "checkpoint" : "onnx"},
                {"family", source.description().config.value("model_type", Json())},
                {"task", source.task() ? Json(Name(*source.task())) : Json()}};
  if (source.is_checkpoint()) {
    facts.update(source.task() ? DescribeCheckpoint(source)
                               : Json{{"supported", false}, {"reason", source.why_no_task()}});
    return OfFacts(facts);
  }
  facts.update(DescribeOnnx(source.Read()));
  Report report = OfFacts(facts);
  Table signature{"Signature", {"", "name", "type", "shape"}};
  for (const char* side : {"input", "output"}) {
    for (const Json& port : facts[std::string(side) + "s"])
      signature.rows.push_back({{side}, {port["name"]}, {port["dtype"]}, {TextOf(port["shape"])}});
  }
  Table operators{"Operators", {"operator", "nodes"}};
  for (const auto& [type, count] : facts["operators"].items())
    operators.rows.push_back({{type}, Number(count, 0)});
  report.tables.insert(report.tables.end(),
                       {Facts("Opsets", facts["opsets"]), signature, operators});
  return report;
}

Report Catalog(const Request& request) {
  const Json loader = request.flags.value("loader", Json());
  const auto task = Find<std::string>(loader, "task");
  const auto family = Find<std::string>(loader, "model_type");
  const std::string wanted(task ? Name(ParseTask(*task)) : "");
  Report report{{{"models", Json::array()}},
                {{"Validated models",
                  {"model", "task", "family", "precision", "size", "metric", "value", "data"}}}};
  for (const Json& entry : ParseJson(kCatalogEntries)) {
    if ((task && entry["task"] != wanted) || (family && entry["family"] != *family)) continue;
    report.data["models"].push_back(entry);
    for (const Json& build : entry["precisions"]) {
      const auto once = [&](const char* key) {
        return Cell{build == entry["precisions"][0] ? entry[key].get<std::string>() : ""};
      };
      report.tables[0].rows.push_back({once("model"),
                                       once("task"),
                                       once("family"),
                                       {build["precision"]},
                                       Size(build["bytes"]),
                                       once("metric"),
                                       Number(build["value"], 4),
                                       once("data")});
    }
  }
  return report;
}

}  // namespace ingot::toolchain
