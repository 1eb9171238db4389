#include "proto/graph_encoder.hpp"

#include <algorithm>

#include "proto/types.hpp"

namespace onnxslim {
namespace {

void restore(google::protobuf::MessageLite& proto, const std::string& extras) {
  if (!extras.empty()) std::ignore = proto.ParseFromString(extras);
}

void encodePort(const Port& port, const DeclaredType& type, const std::string& name, onnx::ValueInfoProto& proto) {
  restore(proto, port.annotation);
  proto.set_name(name);
  if (type != declaredTypeOf(proto.type())) declare(*proto.mutable_type(), type);
}

/// Exporters write -1 for "any size", but ONNX's inference takes it for a number.
void clearNegativeDims(onnx::ValueInfoProto& proto) {
  if (!proto.type().tensor_type().has_shape()) return;
  for (auto& dim : *proto.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
    if (dim.dim_value() < 0) dim.clear_value();
  }
}

}  // namespace

GraphTreeEncoder::GraphTreeEncoder(Graph& root, Storage storage, TensorEncoder encodeTensor, bool withShapes)
    : root_(root), storage_(storage), encodeTensor_(std::move(encodeTensor)), types_(root, withShapes) {
  forEachGraph(root, [&](Graph& graph) { placeConstants(graph); });
}

/// A constant's home is the innermost graph that encloses all its readers.
void GraphTreeEncoder::placeConstants(Graph& graph) {
  const auto notePins = [&](const Values& values) {
    for (const Value* value : values) {
      if (value != nullptr && value->pinned) pinnedNames_.reserve(value->name);
    }
  };
  const auto noteReads = [&](const Node& node) {
    notePins(node.inputs());
    for (const Value* input : node.inputs()) {
      if (input == nullptr || !input->constant) continue;
      const Graph*& home =
          homes_.try_emplace(input, storage_ == Storage::ListedInitializers ? &root_ : &graph).first->second;
      while (!graph.isWithin(*home)) home = home->parent();
    }
  };
  notePins(graph.inputs);
  notePins(graph.opaqueValues);
  for (const Node* node : graph.sort()) {
    noteReads(*node);
    notePins(node->outputs);
  }
  noteReads(*graph.sink);
}

void GraphTreeEncoder::keep(Value& constant) {
  if (homes_.try_emplace(&constant, &root_).second) pinnedNames_.reserve(constant.name);
}

void GraphTreeEncoder::encode(onnx::GraphProto& proto) {
  for (const auto& [constant, home] : homes_) constants_[home].push_back(constant);
  for (auto& [home, constants] : constants_) std::ranges::sort(constants, {}, &Value::id);
  encode(root_, proto, pinnedNames_);
}

bool GraphTreeEncoder::canCarryPortName(const Value& value, const Graph& graph) const {
  if (value.pinned || names_.contains(&value)) return false;
  if (!value.constant) return value.graph == &graph;
  return homes_.at(&value) == &graph && storage_ != Storage::ListedInitializers;
}

/// Returns the names of the outputs. Those of the root are the interface; those of a subgraph may change.
std::vector<std::string> GraphTreeEncoder::nameValues(Graph& graph, NameScope& scope) {
  const bool isRoot = &graph == &root_;
  scope.expect(graph.nodes().size() + constants_[&graph].size());
  const auto claim = [&](const std::string& wish, bool exactly) {
    if (exactly) scope.reserve(wish);
    return exactly ? wish : scope.claim(wish.empty() ? "t" : wish);
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    names_[graph.inputs[i]] = claim(graph.inputPorts[i].name, isRoot || graph.inputs[i]->pinned);
  }
  std::vector<std::string> outputNames;
  std::unordered_map<std::string_view, size_t> firstPorts;
  for (size_t i = 0; i < graph.outputPorts.size(); ++i) {
    const Value& value = *graph.outputs()[i];
    const std::string& wish = graph.outputPorts[i].name;
    const size_t first = firstPorts.try_emplace(wish, i).first->second;
    const bool isOwnInput = value.graph == &graph && value.producer == nullptr;
    if (first != i && graph.outputs()[first] == &value) {
      outputNames.push_back(outputNames[first]);
    } else if (value.name == wish && (isOwnInput || (value.pinned && (value.constant || value.graph == &graph)))) {
      outputNames.push_back(names_.try_emplace(&value, wish).first->second);
    } else {
      outputNames.push_back(claim(wish, isRoot));
      if (canCarryPortName(value, graph) && !StatedTypes::mustStandApart(graph, i)) names_[&value] = outputNames.back();
    }
  }
  const auto name = [&](const Value* value) {
    if (value != nullptr && !names_.contains(value)) names_[value] = claim(value->name, value->pinned);
  };
  std::ranges::for_each(graph.opaqueValues, name);
  std::ranges::for_each(constants_[&graph], name);
  for (const Node* node : graph.nodes()) std::ranges::for_each(node->outputs, name);
  return outputNames;
}

void GraphTreeEncoder::encode(Graph& graph, onnx::GraphProto& proto, const NameScope& outer) {
  NameScope scope(&outer);
  const std::vector<std::string> outputNames = nameValues(graph, scope);
  restore(proto, graph.extras);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.inputPorts[i];
    const std::string& name = names_[graph.inputs[i]];
    onnx::ValueInfoProto& input = *proto.add_input();
    encodePort(port, types_.ofInput(graph, i), name, input);
    if (&graph != &root_) clearNegativeDims(input);
    if (!port.fallback) continue;
    onnx::TensorProto& fallback = *proto.add_initializer();
    fallback.set_name(name);
    encodeTensor_(fallback, *port.fallback);
  }
  for (const Value* constant : constants_[&graph]) {
    encodeConstant(*constant, names_[constant], proto);
    if (!constant->annotation.empty() && !constant->isGraphOutput()) describe(*constant, proto);
  }
  const std::unordered_set<std::string_view> isOutput(outputNames.begin(), outputNames.end());
  NameScope nodeNames;
  for (const Node* node : graph.nodes()) {
    onnx::NodeProto& encoded = *proto.add_node();
    encodeNode(*node, encoded, scope);
    if (!node->name.empty()) encoded.set_name(nodeNames.claim(node->name));
    for (const Value* output : node->outputs) {
      if (output != nullptr && !isOutput.contains(names_[output])) describe(*output, proto);
    }
  }
  encodeOutputs(graph, outputNames, proto);
}

void GraphTreeEncoder::encodeConstant(const Value& constant, const std::string& name, onnx::GraphProto& proto) {
  if (storage_ == Storage::Nodes) {
    onnx::NodeProto& node = *proto.add_node();
    node.set_op_type("Constant");
    node.add_output(name);
    return encodeAttribute({"value", *constant.constant}, *node.add_attribute(), encodeTensor_, {});
  }
  onnx::TensorProto& tensor = *proto.add_initializer();
  restore(tensor, constant.tensorExtras);
  tensor.set_name(name);
  encodeTensor_(tensor, *constant.constant);
  if (storage_ == Storage::ListedInitializers)
    encodePort({}, declaredTypeOf(constant.fact, {}), name, *proto.add_input());
}

void GraphTreeEncoder::encodeNode(const Node& node, onnx::NodeProto& proto, const NameScope& scope) {
  restore(proto, node.extras);
  proto.set_op_type(node.type);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  for (const Value* input : node.inputs()) proto.add_input(input != nullptr ? names_.at(input) : "");
  for (const Value* output : node.outputs) proto.add_output(output != nullptr ? names_.at(output) : "");
  const GraphEncoder encodeNested = [&](onnx::GraphProto& nested, Graph& graph) { encode(graph, nested, scope); };
  for (const Attribute& attribute : node.attributes) {
    encodeAttribute(attribute, *proto.add_attribute(), encodeTensor_, encodeNested);
  }
}

/// A value that could not take its port's name reaches it through an Identity, or as a second small constant.
void GraphTreeEncoder::encodeOutputs(const Graph& graph, const std::vector<std::string>& names,
                                     onnx::GraphProto& proto) {
  std::unordered_set<std::string_view> defined;
  for (size_t i = 0; i < names.size(); ++i) {
    const Value& value = *graph.outputs()[i];
    onnx::ValueInfoProto& output = *proto.add_output();
    encodePort(graph.outputPorts[i], types_.ofOutput(graph, i), names[i], output);
    clearNegativeDims(output);
    if (names_.at(&value) == names[i] || !defined.insert(names[i]).second) continue;
    if (value.constant && Model::isShareable(*value.constant) && storage_ == Storage::Initializers) {
      encodeConstant(value, names[i], proto);
      continue;
    }
    onnx::NodeProto& identity = *proto.add_node();
    identity.set_op_type("Identity");
    identity.add_input(names_.at(&value));
    identity.add_output(names[i]);
  }
}

void GraphTreeEncoder::describe(const Value& value, onnx::GraphProto& proto) {
  const auto inferred = types_.ofInnerValue(value);
  if (!inferred && value.annotation.empty()) return;
  onnx::ValueInfoProto& info = *proto.add_value_info();
  restore(info, value.annotation);
  info.set_name(names_.at(&value));
  if (inferred && !info.has_type()) declare(*info.mutable_type(), *inferred);
  clearNegativeDims(info);
}

}  // namespace onnxslim
