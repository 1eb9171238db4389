#include "io/inline_operands.hpp"

#include <onnx/onnx_pb.h>

#include <map>
#include <set>

namespace onnxslim {
namespace {

/// Follows the few operands that are no integer vectors back to their tensors. Values are told apart by function and
/// name alone, so tensors of the same name in sibling subgraphs all stay inline.
class OperandTracer {
 public:
  explicit OperandTracer(const Skeleton& skeleton) : skeleton_(skeleton) {
    const onnx::ModelProto& model = skeleton.proto();
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
    addGraph(nullptr, model.graph());
    for (const onnx::FunctionProto& function : model.functions()) {
      for (const onnx::NodeProto& node : function.node()) addNode(&function, node);
    }
  }

  std::unordered_set<const Tensor*> trace() && {
    std::unordered_set<const Tensor*> found;
    std::set<Named> seen;
    while (!wanted_.empty()) {
      const Named value = wanted_.back();
      wanted_.pop_back();
      if (!seen.insert(value).second) continue;
      const Origins& origins = origins_[value];
      found.insert(origins.tensors.begin(), origins.tensors.end());
      wanted_.insert(wanted_.end(), origins.values.begin(), origins.values.end());
    }
    return found;
  }

 private:
  /// Null for the main graph.
  using Scope = const onnx::FunctionProto*;
  using Named = std::pair<Scope, std::string_view>;

  struct Origins {
    std::vector<const Tensor*> tensors;
    std::vector<Named> values;
  };

  void addTensor(const Named& value, const onnx::TensorProto& stub) {
    origins_[value].tensors.push_back(tensorOf(stub, skeleton_.tensors));
  }

  void addGraph(Scope scope, const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& stub : graph.initializer()) addTensor({scope, stub.name()}, stub);
    for (const onnx::NodeProto& node : graph.node()) addNode(scope, node);
  }

  void addNode(Scope scope, const onnx::NodeProto& node) {
    const std::string& type = node.op_type();
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) addGraph(scope, attribute.g());
      if (type == "Constant" && attribute.has_t() && node.output_size() > 0)
        addTensor({scope, node.output(0)}, attribute.t());
    }
    if (const auto callee = functions_.find({node.domain(), type, node.overload()}); callee != functions_.end())
      return addCall(scope, node, *callee->second);
    for (int i = 0; i < node.input_size(); ++i) {
      const Named input{scope, node.input(i)};
      // Scales, and the indices that OneHot checks up to opset 10.
      if (type == "Resize" || type == "Upsample" ? i > 0 : type == "OneHot") wanted_.push_back(input);
      // The mean and variance of a norm in training mode.
      if (type == "BatchNormalization" && node.output_size() > 1 && i >= 3) wanted_.push_back(input);
      // A runtime removes these, and then infers again.
      if ((type == "Identity" || type == "Cast") && node.output_size() > 0)
        origins_[{scope, node.output(0)}].values.push_back(input);
    }
  }

  void addCall(Scope scope, const onnx::NodeProto& call, const onnx::FunctionProto& callee) {
    for (int i = 0; i < std::min(call.input_size(), callee.input_size()); ++i)
      origins_[{&callee, callee.input(i)}].values.emplace_back(scope, call.input(i));
    for (int i = 0; i < std::min(call.output_size(), callee.output_size()); ++i)
      origins_[{scope, call.output(i)}].values.emplace_back(&callee, callee.output(i));
  }

  const Skeleton& skeleton_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Scope> functions_;
  std::map<Named, Origins> origins_;
  std::vector<Named> wanted_;
};

}  // namespace

InlineOperands::InlineOperands(const Skeleton& skeleton) : others_(OperandTracer(skeleton).trace()) {}

// Sizes, shapes, axes, pads and repeats are all integer vectors, and data propagation reads any such vector that meets
// an Add, a Gather, a Cast or their like. So these stay whatever reads them, a custom operator too.
bool InlineOperands::contains(const Tensor& tensor) const {
  const bool holdsIndices = tensor.type() == DataType::Int64 || tensor.type() == DataType::Int32;
  return (holdsIndices && tensor.dims().size() <= 1) || others_.contains(&tensor);
}

}  // namespace onnxslim
