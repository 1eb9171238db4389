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

/// ONNX infers a width of 0 for the result of a 3-D Attention unless it sees that of V as a number.
bool mustStateWidth(const Value& value) {
  const auto isV = [](const Use& use) { return use.node->op == Op::Attention && use.index == 2; };
  return value.fact.hasRank(3) && value.shape()->back().isConstant() && std::ranges::any_of(value.uses(), isV);
}

/// Drops what an output declares against the facts: it was harmless only while no runtime could infer better.
DeclaredType withoutContradictions(DeclaredType declared, const Value& value) {
  const Shape* shape = value.shape();
  if (shape == nullptr || (!declared.axes && !mustStateWidth(value))) return declared;
  if (!declared.axes || shape->size() != declared.axes->size()) declared.axes.emplace(shape->size());
  for (size_t i = 0; i < shape->size(); ++i) {
    int64_t& size = (*declared.axes)[i].size;
    if (size >= 0) size = (*shape)[i].constant().value_or(size);
  }
  if (mustStateWidth(value)) declared.axes->back() = {shape->back().offset()};
  return declared;
}

}  // namespace

GraphTreeEncoder::GraphTreeEncoder(Graph& root, Storage storage, TensorEncoder encodeTensor, DimNames* dimNames)
    : root_(root), storage_(storage), encodeTensor_(std::move(encodeTensor)), dimNames_(dimNames) {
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
      if (canCarryPortName(value, graph)) names_[&value] = outputNames.back();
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
    encodePort(port, port.declared, name, *proto.add_input());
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
    const Port& port = graph.outputPorts[i];
    // A subgraph may leave an output's type to inference, but the checker wants it stated for an initializer.
    const bool needsType =
        value.constant && port.declared.type == DataType::Undefined && port.declared.kind != Fact::Kind::Other;
    const DeclaredType type = needsType ? declaredTypeOf(value.fact, {}) : withoutContradictions(port.declared, value);
    encodePort(port, type, names[i], *proto.add_output());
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
  const bool isInferred =
      (dimNames_ != nullptr || mustStateWidth(value)) && value.fact.isTensor() && isKnown(value.fact.type);
  if (!isInferred && value.annotation.empty()) return;
  onnx::ValueInfoProto& info = *proto.add_value_info();
  restore(info, value.annotation);
  info.set_name(names_.at(&value));
  if (isInferred && !info.has_type()) {
    const auto nameOf = [&](const Dim& dim) { return dimNames_ != nullptr ? dimNames_->nameOf(dim) : ""; };
    declare(*info.mutable_type(), declaredTypeOf(value.fact, nameOf));
  }
}

}  // namespace onnxslim
