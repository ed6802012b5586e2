#include "mlir/module.h"

#include <fmt/ranges.h>

#include <map>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "mlir/attributes.h"
#include "mlir/functions.h"
#include "mlir/parameters.h"
#include "mlir/syntax.h"

namespace ingot::mlir {
namespace {

struct SsaValue {
  std::string id;
  std::string type;
  const onnx::TypeProto* proto;
  bool is_noted = false;
};

// Operands or results, as two lists.
struct Values {
  std::vector<std::string> ids;
  std::vector<std::string> types;
  std::vector<onnx::TypeProto> protos;

  void Add(const SsaValue& value) {
    ids.push_back(value.id);
    types.push_back(value.type);
    protos.push_back(*value.proto);
  }
  std::string Ids() const { return fmt::to_string(fmt::join(ids, ", ")); }
  std::string Types() const { return fmt::to_string(fmt::join(types, ", ")); }
  std::string AsResults() const { return types.size() == 1 ? types[0] : "(" + Types() + ")"; }
  std::string AsArguments() const {
    std::vector<std::string> pairs;
    pairs.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) pairs.push_back(ids[i] + ": " + types[i]);
    return fmt::to_string(fmt::join(pairs, ", "));
  }
};

// What all the functions of a file share.
struct Module {
  TextStream& out;
  AttributeWriter attributes;
  Functions functions;
  std::vector<std::string> notes;
  size_t next_id = 0;
};

std::vector<std::string> ArgumentsOf(const onnx::GraphProto& graph, const Parameters& parameters) {
  std::set<std::string_view> initialized;
  for (const auto& tensor : graph.initializer()) initialized.insert(tensor.name());
  std::vector<std::string> names;
  for (const auto& input : graph.input()) {
    if (!initialized.contains(input.name()) && parameters.Find(input.name()) == nullptr)
      names.push_back(input.name());
  }
  return names;
}

std::string Metadata(const onnx::ModelProto& model) {
  std::map<std::string_view, int64_t> opsets;
  for (const auto& opset : model.opset_import()) {
    opsets[CanonicalDomain(opset.domain())] = opset.version();
  }
  std::string own;
  std::vector<std::string> others;
  for (const auto& [domain, version] : opsets) {
    if (domain.empty()) own = fmt::format("torch.onnx_meta.opset_version = {} : si64, ", version);
    if (!domain.empty())
      others.push_back(fmt::format("{} = {} : si64", Identifier(domain), version));
  }
  if (!others.empty()) {
    own += fmt::format("torch.onnx_meta.opset_versions = {{{}}}, ", fmt::join(others, ", "));
  }
  return fmt::format(
      "torch.onnx_meta.ir_version = {} : si64, {}torch.onnx_meta.producer_name = {}, "
      "torch.onnx_meta.producer_version = {}",
      model.ir_version(), own, Quoted(model.producer_name()), Quoted(model.producer_version()));
}

// A function's arguments and results have no names, so a comment gives them.
std::string Preamble(const onnx::GraphProto& graph, const Parameters& parameters) {
  std::string text = "// Written by ingot.\n// Arguments:";
  for (const std::string& name : ArgumentsOf(graph, parameters)) text += " " + Quoted(name);
  text += "\n// Results:";
  for (const auto& output : graph.output()) text += " " + Quoted(output.name());
  return text + "\n";
}

// Writes one graph, as the body of a function or as a region.
class BlockWriter {
 public:
  BlockWriter(Module& module, const onnx::ModelProto& model, const onnx::GraphProto& graph,
              BlockWriter* outer = nullptr)
      : module_(module),
        model_(model),
        graph_(graph),
        outer_(outer),
        indent_(outer != nullptr ? outer->indent_ + "  " : "  ") {
    // Later ones win, so that an argument or a constant has the type that it is defined with.
    for (const auto* list : {&graph.output(), &graph.value_info(), &graph.input()}) {
      for (const auto& info : *list) types_[info.name()] = info.type();
    }
    for (const auto& tensor : graph.initializer()) {
      if (!initializers_.emplace(tensor.name(), &tensor).second) {
        throw DataError("the initializer {:?} is defined twice", tensor.name());
      }
      types_[tensor.name()] = TypeOf(tensor);
    }
    for (const auto& node : graph.node()) {
      if (const auto* tensor = ConstantTensor(node)) types_[node.output(0)] = TypeOf(*tensor);
    }
  }

  void WriteFunction(std::string_view visibility, const Parameters& parameters) {
    module_.next_id = 0;
    Values arguments;
    for (const std::string& name : ArgumentsOf(graph_, parameters)) {
      arguments.Add(Define(name, fmt::format("%arg{}", arguments.ids.size())));
    }
    Values results;
    for (const auto& output : graph_.output()) results.Add(Typed(output.name(), ""));
    module_.out.Write(fmt::format("  func.func {}@{}({}) -> {} attributes {{{}}} {{\n", visibility,
                                  Identifier(graph_.name()), arguments.AsArguments(),
                                  results.AsResults(), Metadata(model_)));
    for (const auto& input : graph_.input()) {
      const auto* parameter = parameters.Find(input.name());
      if (parameter != nullptr && parameter->tensor == nullptr) WriteLoad(input.name(), *parameter);
    }
    WriteBody("return", parameters);
    module_.out.Write("  }\n");
  }

 private:
  void WriteRegion() {
    Values arguments;
    for (const auto& input : graph_.input()) {
      if (initializers_.contains(input.name())) {
        throw DataError("the input {:?} of a subgraph has an initializer", input.name());
      }
      arguments.Add(Define(input.name(), NewId()));
    }
    module_.out.Write("{\n");
    if (!arguments.ids.empty()) {
      module_.out.Write(fmt::format("{}^bb0({}):\n", indent_, arguments.AsArguments()));
    }
    WriteBody("torch.operator_terminator", {});
    module_.out.Write(indent_ + "}");
  }

  void WriteBody(std::string_view terminator, const Parameters& parameters) {
    for (const auto& tensor : graph_.initializer()) {
      At(fmt::format("initializer {:?}", tensor.name()),
         [&] { WriteConstant(tensor.name(), tensor, parameters); });
    }
    none_ = Typed("", NewId());
    Line(none_.id + " = torch.constant.none");
    for (const auto& node : graph_.node()) {
      At(node.name().empty() ? node.op_type() : fmt::format("{} {:?}", node.op_type(), node.name()),
         [&] {
           const auto* tensor = ConstantTensor(node);
           tensor != nullptr ? WriteConstant(node.output(0), *tensor, parameters) : WriteNode(node);
         });
    }
    Values results;
    for (const auto& output : graph_.output()) results.Add(Use(output.name()));
    Line(results.ids.empty()
             ? std::string(terminator)
             : fmt::format("{} {} : {}", terminator, results.Ids(), results.Types()));
  }

  void WriteLoad(const std::string& name, const Parameters::Parameter& parameter) {
    const std::string loaded = NewId();
    const SsaValue value = Define(name, NewId());
    Line(fmt::format("{} = util.global.load @{} : {}", loaded, Identifier(parameter.key),
                     parameter.type));
    Line(fmt::format("{} = torch_c.from_builtin_tensor {} : {} -> {}", value.id, loaded,
                     parameter.type, value.type));
  }

  void WriteConstant(const std::string& name, const onnx::TensorProto& tensor,
                     const Parameters& parameters) {
    if (const auto* parameter = parameters.Find(name)) return WriteLoad(name, *parameter);
    const std::string elements = module_.attributes.Elements(tensor);
    const SsaValue value = Define(name, NewId());
    Line(
        fmt::format(R"({} = torch.operator "onnx.Constant"() {{torch.onnx.value = {}}} : () -> {})",
                    value.id, elements, value.type));
  }

  void WriteNode(const onnx::NodeProto& node) {
    Values operands;
    for (const std::string& name : node.input()) operands.Add(name.empty() ? none_ : Use(name));
    const std::string id = NewId();
    const auto result_id = [&](int index) {
      return node.output_size() == 1 ? id : fmt::format("{}#{}", id, index);
    };
    Values results;
    for (int i = 0; i < node.output_size(); ++i) results.Add(Typed(node.output(i), result_id(i)));

    const auto opset = static_cast<int>(OnnxDocument::OpsetOf(model_, node.domain()));
    const onnx::ModelProto* body =
        module_.functions.MayExpand(node)
            ? module_.functions.BodyFor(node, opset, operands.protos, results.protos)
            : nullptr;
    const std::string operation =
        body != nullptr
            ? fmt::format("func.call @{}({})", Identifier(body->graph().name()), operands.Ids())
            : fmt::format("torch.operator {}({}){}", Quoted("onnx." + node.op_type()),
                          operands.Ids(), module_.attributes.Dictionary(node));
    const std::string assignment = node.output_size() == 0 ? ""
                                   : node.output_size() == 1
                                       ? id + " = "
                                       : fmt::format("{}:{} = ", id, node.output_size());
    module_.out.Write(fmt::format("{}  {}{} : ({}) -> {}", indent_, assignment, operation,
                                  operands.Types(), results.AsResults()));
    if (body == nullptr) WriteRegions(node);
    module_.out.Write("\n");
    for (int i = 0; i < node.output_size(); ++i) Define(node.output(i), result_id(i));
  }

  void WriteRegions(const onnx::NodeProto& node) {
    std::map<std::string, const onnx::GraphProto*> sorted;
    for (const auto& attribute : node.attribute()) {
      if (attribute.type() == onnx::AttributeProto::GRAPH)
        sorted[attribute.name()] = &attribute.g();
    }
    for (const auto& [name, graph] : sorted) {
      module_.out.Write(name == sorted.begin()->first ? " " : ", ");
      At(name, [&] { BlockWriter(module_, model_, *graph, this).WriteRegion(); });
    }
  }

  SsaValue Typed(const std::string& name, std::string id) const {
    const auto found = name.empty() ? types_.end() : types_.find(name);
    const auto& type = found == types_.end() ? onnx::TypeProto::default_instance() : found->second;
    return {std::move(id), At(fmt::format("{:?}", name), [&] { return TorchType(type); }), &type};
  }

  const SsaValue& Define(const std::string& name, std::string id) {
    return values_[name] = Typed(name, std::move(id));
  }

  const SsaValue& Use(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      if (outer_ == nullptr) throw DataError("{:?} is used before anything defines it", name);
      return outer_->Use(name);
    }
    SsaValue& value = found->second;
    const bool lacks_rank =
        value.proto->has_tensor_type() && !value.proto->tensor_type().has_shape();
    if ((lacks_rank || value.type == kNoneType) && !std::exchange(value.is_noted, true)) {
      module_.notes.push_back(fmt::format("the {} of {:?} is unknown, so it is written as {}",
                                          lacks_rank ? "rank" : "type", name, value.type));
    }
    return value;
  }

  std::string NewId() { return fmt::format("%{}", module_.next_id++); }
  void Line(std::string_view text) { module_.out.Write(fmt::format("{}  {}\n", indent_, text)); }

  Module& module_;
  const onnx::ModelProto& model_;
  const onnx::GraphProto& graph_;
  BlockWriter* outer_;
  std::string indent_;
  std::unordered_map<std::string, onnx::TypeProto> types_;
  std::unordered_map<std::string, const onnx::TensorProto*> initializers_;
  std::unordered_map<std::string, SsaValue> values_;
  SsaValue none_{};
};

}  // namespace

std::filesystem::path ParameterFile(const std::filesystem::path& path) {
  return path.parent_path() / (path.stem().string() + "_params.safetensors");
}

std::vector<std::string> WriteModule(OnnxDocument& document, const std::filesystem::path& path,
                                     const MlirOptions& options) {
  document.InferShapes(options.propagate_data);
  const onnx::ModelProto& model = document.proto();
  UniqueNames symbols;
  symbols.Take(model.graph().name());
  const Parameters parameters =
      options.parameters ? Parameters(model.graph(), *options.parameters, symbols) : Parameters();

  TextStream out(path);
  Module module{out, AttributeWriter(document), Functions(options.expand_functions, symbols)};
  out.Write(Preamble(model.graph(), parameters) + "module {\n");
  parameters.WriteGlobals(out);
  BlockWriter(module, model, model.graph()).WriteFunction("", parameters);
  module.functions.StartWritingBodies();
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t i = 0; i < module.functions.bodies().size(); ++i) {
    const onnx::ModelProto& body = module.functions.bodies()[i];
    At(body.graph().name(),
       [&] { BlockWriter(module, body, body.graph()).WriteFunction("private ", {}); });
  }
  out.Write("}\n");
  module.attributes.WriteResources(out);

  if (options.parameters) {
    FileWriter file(ParameterFile(path));
    parameters.WriteSafetensors(document, file);
    out.Flush();  // A full disk must not leave new parameters beside an old module.
    file.Commit();
  }
  out.Commit();
  return std::move(module.notes);
}

}  // namespace ingot::mlir
