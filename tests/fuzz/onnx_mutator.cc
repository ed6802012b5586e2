#include "onnx_mutator.h"

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>

#include "graph/tensors.h"
#include "onnx/tensors.h"

namespace ingot::fuzz {
namespace {

template <class Field>
void MutateList(Field& list, Chance& chance, auto changed) {
  if (list.empty() || chance.OneIn(8)) {
    list.Add(changed(list.empty() ? 1 : list[0]));
  } else if (chance.OneIn(8)) {
    list.RemoveLast();
  } else {
    auto& item = chance.Pick(list);
    item = changed(item);
  }
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, Chance& chance) : model_(model), chance_(chance) {
    Gather(*model.mutable_graph());
    for (auto& function : *model.mutable_functions()) Gather(*function.mutable_node());
  }

  void Mutate() {
    const size_t roll = chance_.Below(100);
    if (roll < 35 && !tensors_.empty()) return Mutate(*chance_.Pick(tensors_));
    if (roll < 75 && !nodes_.empty()) return Mutate(*chance_.Pick(nodes_));
    if (roll < 83 && !inputs_.empty()) return Mutate(*chance_.Pick(inputs_));
    if (roll < 92) return Append(*chance_.Pick(graphs_));
    if (roll < 95 && model_.opset_import_size() > 0)
      return chance_.Pick(*model_.mutable_opset_import()).set_version(1 + chance_.Below(27));
    model_.set_model_version(static_cast<int64_t>(chance_.Below(1 << 16)));
  }

 private:
  void Gather(onnx::GraphProto& graph) {
    graphs_.push_back(&graph);
    for (auto& input : *graph.mutable_input()) {
      inputs_.push_back(&input);
      names_.push_back(input.name());
    }
    for (auto& tensor : *graph.mutable_initializer()) {
      tensors_.push_back(&tensor);
      names_.push_back(tensor.name());
    }
    for (auto& sparse : *graph.mutable_sparse_initializer())
      tensors_.insert(tensors_.end(), {sparse.mutable_values(), sparse.mutable_indices()});
    Gather(*graph.mutable_node());
  }

  void Gather(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
    for (auto& node : nodes) {
      nodes_.push_back(&node);
      names_.insert(names_.end(), node.output().begin(), node.output().end());
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) Gather(*attribute.mutable_g());
      }
    }
  }

  const onnx::OpSchema& AnySchema() {
    static const auto kSchemas = onnx::OpSchemaRegistry::get_all_schemas();
    return chance_.Pick(kSchemas);
  }
  std::string NewName() { return fmt::format("v{}", chance_.Below(1000)); }
  int AnyType() {
    return chance_.OneIn(2) ? chance_.Pick(std::array{1, 1, 6, 7, 7, 9, 10, 11})
                            : static_cast<int>(chance_.Below(27));
  }

  // A new shape or type mostly gets data to match, so that the tensor reaches its operator.
  void Mutate(onnx::TensorProto& tensor) {
    const size_t roll = chance_.Below(10);
    if (roll < 4 && !tensor.raw_data().empty()) return MutateElement(tensor);
    if (roll < 9) {
      MutateList(*tensor.mutable_dims(), chance_,
                 [&](int64_t old) { return chance_.Integer(old); });
    } else {
      tensor.set_data_type(AnyType());
    }
    if (chance_.OneIn(20)) return;
    Try([&] {
      const size_t size = StoredSize(DTypeNumbered(tensor.data_type()), tensor.dims());
      if (size > 1 << 13) return;
      const std::string old = tensor.raw_data().empty() ? std::string(1, 0) : tensor.raw_data();
      std::string& data = *tensor.mutable_raw_data();
      while (data.size() < size) data += old;
      data.resize(size);
      auto& strings = *tensor.mutable_string_data();
      const int count = tensor.data_type() == tensor.STRING ? static_cast<int>(size / 8) : 0;
      while (strings.size() < count) strings.Add(NewName());
      while (strings.size() > count) strings.RemoveLast();
    });
  }

  void MutateElement(onnx::TensorProto& tensor) {
    std::string& data = *tensor.mutable_raw_data();
    Try([&] {
      const DType dtype = DTypeNumbered(tensor.data_type());
      const size_t unit = ByteSize(dtype);
      if (data.size() < unit) return;
      char* element = &data[chance_.Below(data.size() / unit) * unit];
      int64_t number = 0;
      std::memcpy(&number, element, unit);
      number = chance_.Integer(number);
      std::memcpy(element, &number, unit);
      if (IsFloating(dtype))
        std::memcpy(element, Scalar(dtype, chance_.Real(1)).bytes().data(), unit);
    });
  }

  void Mutate(onnx::AttributeProto& attribute) {
    const auto integer = [&](int64_t old) { return chance_.Integer(old); };
    const auto real = [&](float old) {
      return Scalar(DType::kFloat32, chance_.Real(old)).elements<float>()[0];
    };
    // Most strings are modes, which other models name.
    static std::map<std::string, std::vector<std::string>> seen;
    std::vector<std::string>& modes = seen[attribute.name()];
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.set_i(integer(attribute.i()));
      case onnx::AttributeProto::FLOAT:
        return attribute.set_f(real(attribute.f()));
      case onnx::AttributeProto::INTS:
        return MutateList(*attribute.mutable_ints(), chance_, integer);
      case onnx::AttributeProto::FLOATS:
        return MutateList(*attribute.mutable_floats(), chance_, real);
      case onnx::AttributeProto::STRING:
        if (std::ranges::count(modes, attribute.s()) == 0) modes.push_back(attribute.s());
        return attribute.set_s(chance_.OneIn(4) ? MutatedBytes(attribute.s())
                                                : chance_.Pick(modes));
      default:
        if (attribute.strings().empty()) return;
        attribute.add_strings(MutatedBytes(attribute.strings(0)));
    }
  }

  void AddAttribute(onnx::NodeProto& node, const onnx::OpSchema::Attribute& known) {
    onnx::AttributeProto& attribute = *node.add_attribute() = known.default_value;
    attribute.set_name(known.name);
    attribute.set_type(known.type);
    Mutate(attribute);
  }

  // A name in the model, or that of a new constant.
  std::string AnyInput() {
    if (!chance_.OneIn(3)) return chance_.Pick(names_);
    onnx::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
    tensor.set_name(NewName());
    tensor.set_data_type(AnyType());
    tensor.set_raw_data(std::string(8, 0));
    if (tensor.data_type() != tensor.INT64 || chance_.OneIn(2)) Mutate(tensor);
    return tensor.name();
  }

  void Mutate(onnx::NodeProto& node) {
    const size_t roll = chance_.Below(20);
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type());
    if (roll < 8 && node.attribute_size() > 0) {
      Mutate(chance_.Pick(*node.mutable_attribute()));
    } else if (roll < 12 && schema != nullptr && !schema->attributes().empty()) {
      const auto& all = schema->attributes();
      AddAttribute(node, std::next(all.begin(), chance_.Below(all.size()))->second);
    } else if (roll < 15 && node.input_size() > 0) {
      chance_.Pick(*node.mutable_input()) = AnyInput();
    } else if (roll < 17) {
      node.input().empty() || chance_.OneIn(2) ? node.add_input(AnyInput())
                                               : node.mutable_input()->RemoveLast();
    } else if (roll < 18) {
      node.add_output(chance_.OneIn(4) ? "" : NewName());
      if (chance_.OneIn(2)) model_.mutable_graph()->add_output()->set_name(*node.output().rbegin());
    } else if (roll < 19 && node.attribute_size() > 0) {
      node.mutable_attribute()->DeleteSubrange(
          static_cast<int>(chance_.Below(node.attribute_size())), 1);
    } else {
      node.set_op_type(chance_.OneIn(4) ? chance_.Pick(nodes_)->op_type() : AnySchema().Name());
    }
  }

  void Mutate(onnx::ValueInfoProto& input) {
    if (chance_.OneIn(8)) return input.clear_type();
    auto& type = *input.mutable_type()->mutable_tensor_type();
    auto& dims = *type.mutable_shape()->mutable_dim();
    if (chance_.OneIn(6)) return type.set_elem_type(AnyType());
    if (!dims.empty() && chance_.OneIn(6)) return dims.RemoveLast();
    auto& dim = dims.empty() || chance_.OneIn(6) ? *dims.Add() : chance_.Pick(dims);
    chance_.OneIn(2) ? dim.set_dim_value(chance_.Integer(dim.dim_value()))
                     : dim.set_dim_param(chance_.Pick(std::array{"", "n", "m"}));
  }

  void Append(onnx::GraphProto& graph) {
    if (graph.output().empty()) return;
    onnx::ValueInfoProto& output = chance_.Pick(*graph.mutable_output());
    const onnx::OpSchema& schema = AnySchema();
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(schema.Name());
    node.add_input(output.name());
    while (node.input_size() < schema.min_input()) node.add_input(AnyInput());
    for (const auto& [name, attribute] : schema.attributes()) {
      if (attribute.required) AddAttribute(node, attribute);
    }
    output.Clear();
    output.set_name(*node.add_output() = NewName());
  }

  onnx::ModelProto& model_;
  Chance& chance_;
  std::vector<onnx::GraphProto*> graphs_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::ValueInfoProto*> inputs_;
  std::vector<std::string> names_{""};
};

}  // namespace

std::string MutatedOnnx(std::string_view bytes, Chance& chance) {
  onnx::ModelProto model;
  if (chance.OneIn(12) || !model.ParseFromString(bytes)) return MutatedBytes(bytes);
  Mutator(model, chance).Mutate();
  return model.SerializeAsString();
}

}  // namespace ingot::fuzz
