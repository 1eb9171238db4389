#include "proto/import.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <memory_resource>
#include <set>
#include <unordered_set>

#include "onnxslim/error.hpp"
#include "proto/attributes.hpp"
#include "proto/full_check.hpp"
#include "proto/schema.hpp"
#include "proto/stamps.hpp"
#include "proto/types.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

Opsets decodeOpsets(const Repeated<onnx::OperatorSetIdProto>& entries) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& entry : entries) {
    opsets[std::string(canonicalDomain(entry.domain()))] = static_cast<int>(entry.version());
  }
  return opsets;
}

bool isValid(const onnx::OpSchema& schema, const onnx::NodeProto& node) {
  try {
    schema.Verify(node);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

Port decodePort(onnx::ValueInfoProto info) {
  Port port{info.name(), declaredTypeOf(info.type())};
  info.clear_name();
  port.annotation = info.SerializeAsString();
  return port;
}

/// Whether the initializers among the graph's inputs are its weights, as in old exports, and not defaults that are
/// meant to be fed. A later tool may have added a few that are not listed, and some exporters keep weights in Constant
/// nodes.
bool listsWeightsAsInputs(const onnx::GraphProto& graph, const std::vector<Tensor>& tensors) {
  struct Tally {
    size_t count = 0;
    uint64_t bytes = 0;
    bool hasMatrix = false;
  };
  const auto add = [](Tally& tally, const Tensor& tensor) {
    tally = {tally.count + 1, tally.bytes + tensor.byteSize(),
             tally.hasMatrix || (tensor.rank() >= 2 && tensor.count() > 1)};
  };
  Tally listed;
  Tally others;
  std::unordered_set<std::string_view> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) inputs.insert(input.name());
  for (const onnx::TensorProto& stub : graph.initializer()) {
    const Tensor* tensor = tensorOf(stub, tensors);
    if (tensor != nullptr) add(inputs.contains(stub.name()) ? listed : others, *tensor);
  }
  for (const onnx::NodeProto& node : graph.node()) {
    const bool holdsTensor = node.op_type() == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t();
    const Tensor* tensor = holdsTensor ? tensorOf(node.attribute(0).t(), tensors) : nullptr;
    if (tensor != nullptr && tensor->count() > 1 && tensor->type() != DataType::Int64) add(others, *tensor);
  }
  if (others.hasMatrix && !listed.hasMatrix) return false;
  return others.count == 0 || (listed.count > others.count && listed.bytes > others.bytes);
}

struct Scope {
  Graph& graph;
  const Scope* outer;
  const Opsets& opsets;
  /// Constant nodes stay nodes in a function, which has no initializers, and under an unknown operator.
  bool keepsConstantNodes = false;
  /// An unknown operator may match the values in its graphs by name.
  bool pinsNames = false;
  /// Keeps the table in one place, so that it stays in the processor's cache on a long graph.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, Value*> values{&memory};

  void define(Value& value) {
    if (!values.emplace(value.name, &value).second) throw Error("the name " + quote(value.name) + " is defined twice");
    value.pinned |= pinsNames;
  }

  Value* find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    }
    return nullptr;
  }

  Value* read(const std::string& name, const Node& reader) const {
    Value* value = find(name);
    if (value == nullptr) {
      throw Error((reader.op == Op::Return ? "a graph returns " : reader.label() + " reads ") + quote(name) +
                  ", which nothing defines");
    }
    value->pinned |= pinsNames;
    return value;
  }
};

class Importer {
 public:
  Importer(Model& model, bool mutableInitializers) : model_(model), mutableInitializers_(mutableInitializers) {}

  size_t run(onnx::ModelProto& proto) {
    model_.irVersion = proto.ir_version();
    model_.opsets = decodeOpsets(proto.opset_import());
    if (proto.opset_import().empty() && proto.ir_version() < 3) model_.opsets[""] = 1;
    if (model_.opsets.empty()) throw Error("it imports no operator set");
    for (const onnx::FunctionProto& function : proto.functions()) {
      Function& declared = model_.functions.emplace_back(function.domain(), function.name(), function.overload());
      functions_[{function.domain(), function.name(), function.overload()}] = &declared;
    }
    auto function = model_.functions.begin();
    for (onnx::FunctionProto& body : *proto.mutable_functions()) decodeFunction(body, *function++);
    markDeterministicFunctions();
    model_.graph = &model_.newGraph();
    Scope scope{*model_.graph, nullptr, model_.opsets};
    decodeGraph(*proto.mutable_graph(), scope);
    proto.clear_ir_version();
    proto.clear_opset_import();
    proto.clear_graph();
    proto.clear_functions();
    model_.extras = proto.SerializeAsString();
    return frozenInputs_;
  }

 private:
  /// Starts from "none is", so that functions which call each other stay unmarked.
  void markDeterministicFunctions() {
    for (bool changed = true; std::exchange(changed, false);) {
      for (Function& function : model_.functions) {
        if (function.deterministic) continue;
        function.deterministic =
            std::ranges::all_of(function.body->nodes(), [](Node* node) { return isDeterministic(*node); });
        changed |= function.deterministic;
      }
    }
  }

  void decodeFunction(onnx::FunctionProto& proto, Function& function) {
    function.opsets = decodeOpsets(proto.opset_import());
    function.body = &model_.newGraph();
    Scope scope{*function.body, nullptr, function.opsets, true};
    for (const std::string& name : proto.input()) addInput({name}, scope);
    for (const std::string& name : proto.output()) scope.graph.outputPorts.push_back({name});
    decodeNodes(*proto.mutable_node(), scope);
    for (onnx::AttributeProto fallback : proto.attribute_proto()) {
      if (fallback.has_g() || fallback.graphs_size() > 0) continue;
      function.defaults.push_back(decodeAttribute(fallback, model_.encodedTensors, {}));
    }
    proto.clear_input();
    proto.clear_output();
    proto.clear_node();
    proto.clear_opset_import();
    function.extras = proto.SerializeAsString();
  }

  void decodeGraph(onnx::GraphProto& proto, Scope& scope) {
    decodeInputsAndWeights(proto, scope);
    for (const onnx::ValueInfoProto& output : proto.output()) scope.graph.outputPorts.push_back(decodePort(output));
    decodeNodes(*proto.mutable_node(), scope);
    for (onnx::ValueInfoProto& info : *proto.mutable_value_info()) annotate(info, scope);
    for (size_t i = 0; i < scope.graph.outputPorts.size(); ++i) {
      const DeclaredType& declared = scope.graph.outputPorts[i].declared;
      if (declared.kind == Fact::Kind::Tensor) scope.graph.outputs()[i]->declaredType = declared.type;
    }
    const auto pin = [&](const std::string& name) {
      if (Value* value = scope.find(name)) value->pinned = true;
    };
    for (const onnx::TensorAnnotation& annotation : proto.quantization_annotation()) {
      pin(annotation.tensor_name());
      for (const auto& parameter : annotation.quant_parameter_tensor_names()) pin(parameter.value());
    }
    proto.clear_input();
    proto.clear_output();
    proto.clear_node();
    proto.clear_initializer();
    proto.clear_value_info();
    scope.graph.extras = proto.SerializeAsString();
  }

  void decodeInputsAndWeights(onnx::GraphProto& proto, Scope& scope) {
    const bool isMain = &scope.graph == model_.graph;
    const bool mustListWeights = model_.irVersion < 4;
    const bool freezes =
        isMain ? !mutableInitializers_ && (mustListWeights || listsWeightsAsInputs(proto, model_.encodedTensors))
               : mustListWeights;
    std::unordered_map<std::string_view, const onnx::TensorProto*> weights;
    for (const onnx::TensorProto& weight : proto.initializer()) weights[weight.name()] = &weight;
    std::set<std::string> overridable;
    for (const onnx::ValueInfoProto& input : proto.input()) {
      const auto weight = weights.find(input.name());
      if (weight != weights.end() && freezes) {
        frozenInputs_ += isMain ? 1 : 0;
        continue;
      }
      Port port = decodePort(input);
      if (weight != weights.end()) {
        port.fallback = weightOf(*weight->second);
        overridable.insert(input.name());
      }
      addInput(std::move(port), scope);
    }
    for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
      if (overridable.contains(weight.name())) continue;
      Value& constant = model_.newConstant(weightOf(weight), weight.name());
      scope.define(constant);
      constant.tensorExtras = takeTensorExtras(weight);
    }
    for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer()) {
      if (const auto input = scope.values.find(sparse.values().name()); input != scope.values.end()) {
        input->second->pinned = true;
        continue;
      }
      Value& value = model_.newValue(sparse.values().name());
      value.graph = &scope.graph;
      value.pinned = true;
      scope.graph.opaqueValues.push_back(&value);
      scope.define(value);
    }
  }

  const Tensor& weightOf(const onnx::TensorProto& stub) const {
    const Tensor* tensor = tensorOf(stub, model_.encodedTensors);
    if (tensor == nullptr) throw Error("the tensor " + quote(stub.name()) + " has no data");
    return *tensor;
  }

  void addInput(Port port, Scope& scope) {
    Value& value = model_.newValue(port.name);
    value.graph = &scope.graph;
    if (!port.name.empty()) scope.define(value);
    scope.graph.inputs.push_back(&value);
    scope.graph.inputPorts.push_back(std::move(port));
  }

  /// Stored shapes may be stale, so they are kept only where nothing can derive them.
  static void annotate(onnx::ValueInfoProto& info, const Scope& scope) {
    const auto found = scope.values.find(info.name());
    if (found == scope.values.end()) return;
    Value& value = *found->second;
    value.declaredType = static_cast<DataType>(info.type().tensor_type().elem_type());
    if (value.producedBy(Op::Foreign) == nullptr && !scope.pinsNames) info.clear_type();
    info.clear_name();
    value.annotation = info.SerializeAsString();
  }

  /// Defines every output before it reads any input, so the nodes may come in any order.
  void decodeNodes(Repeated<onnx::NodeProto>& protos, Scope& scope) {
    std::vector<std::pair<Node*, onnx::NodeProto*>> nodes;
    scope.values.reserve(scope.values.size() + static_cast<size_t>(protos.size()));
    for (onnx::NodeProto& proto : protos) {
      Node& node = model_.newNode(Op::Foreign);
      identify(node, proto, scope.opsets);
      if (node.op == Op::Constant && !scope.keepsConstantNodes && defineConstant(node, proto, scope)) continue;
      node.graph = &scope.graph;
      node.position = static_cast<uint32_t>(nodes.size());
      for (const std::string& name : proto.output()) {
        if (name.empty()) {
          node.outputs.push_back(nullptr);
        } else {
          scope.define(model_.addOutput(node, name));
        }
      }
      nodes.emplace_back(&node, &proto);
    }
    for (const auto& [node, proto] : nodes) connect(*node, *proto, scope);
    Values outputs;
    for (const Port& port : scope.graph.outputPorts) outputs.push_back(scope.read(port.name, *scope.graph.sink));
    scope.graph.sink->setInputs(std::move(outputs));
    scope.graph.sort();
  }

  void identify(Node& node, const onnx::NodeProto& proto, const Opsets& opsets) const {
    node.type = proto.op_type();
    node.domain = canonicalDomain(proto.domain());
    node.name = proto.name();
    const auto opset = opsets.find(node.domain);
    const auto* schema =
        opset != opsets.end() ? onnx::OpSchemaRegistry::Schema(node.type, opset->second, node.domain) : nullptr;
    const auto function = functions_.find({proto.domain(), proto.op_type(), proto.overload()});
    if (function != functions_.end()) {
      node.function = function->second;
      if (schema == nullptr && node.domain != kMicrosoft) node.op = Op::Call;  // else runtimes differ on which wins
    } else if (schema != nullptr && isValid(*schema, proto)) {
      node.version = schema->since_version();
      node.op = isRevised(node.type, opset->second) ? Op::Standard
                                                    : findOp(node.domain, node.type, node.version, Op::Standard);
    } else if (node.domain == kMicrosoft && opset != opsets.end() && opset->second == 1) {
      node.version = 1;
      node.op = findOp(node.domain, node.type, node.version, Op::Foreign);
    }
  }

  bool defineConstant(Node& node, const onnx::NodeProto& proto, Scope& scope) {
    for (onnx::AttributeProto attribute : proto.attribute()) {
      if (attribute.has_g() || attribute.graphs_size() > 0) return false;
      node.attributes.push_back(decodeAttribute(attribute, model_.encodedTensors, {}));
    }
    auto tensor = constantValue(node);
    node.attributes.clear();
    if (tensor) scope.define(model_.newConstant(std::move(*tensor), proto.output(0)));
    return tensor.has_value();
  }

  void connect(Node& node, onnx::NodeProto& proto, const Scope& scope) {
    Values inputs;
    inputs.reserve(static_cast<size_t>(proto.input_size()));
    for (const std::string& name : proto.input()) inputs.push_back(name.empty() ? nullptr : scope.read(name, node));
    node.setInputs(std::move(inputs));
    const GraphDecoder decodeNested = [&](onnx::GraphProto& nested) {
      Graph& graph = model_.newGraph();
      graph.owner = &node;
      const bool pins = scope.pinsNames || !hasPlainSubgraphs(node);
      Scope inner{graph, &scope, scope.opsets, scope.keepsConstantNodes || pins, pins};
      decodeGraph(nested, inner);
      return &graph;
    };
    for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
      node.attributes.push_back(decodeAttribute(attribute, model_.encodedTensors, decodeNested));
    }
    proto.clear_input();
    proto.clear_output();
    proto.clear_name();
    proto.clear_op_type();
    proto.clear_domain();
    proto.clear_attribute();
    node.extras = proto.SerializeAsString();
    scope.graph.add(node);
  }

  Model& model_;
  bool mutableInitializers_;
  size_t frozenInputs_ = 0;
  std::map<std::tuple<std::string, std::string, std::string>, Function*> functions_;
};

}  // namespace

ImportResult importModel(Skeleton skeleton, bool mutableInitializers) {
  auto model = std::make_unique<Model>();
  model->schemaVersion = schemaVersion;
  model->passedWithNegativeDim = passesWithNegativeDim(skeleton);
  model->encodedTensors = std::move(skeleton.tensors);
  const size_t frozenInputs = Importer(*model, mutableInitializers).run(skeleton.proto());
  return {std::move(model), frozenInputs};
}

}  // namespace onnxslim
