#include "proto/outline.hpp"

#include "proto/each_node.hpp"
#include "proto/schema.hpp"

namespace onnxslim {

void forEachOutline(const Skeleton& model, const std::function<void(const Node&)>& visit) {
  Value unknown;
  forEachNode(model.proto(), [&](const onnx::NodeProto& proto) {
    Node node;
    node.op = findOp(canonicalDomain(proto.domain()), proto.op_type(), INT32_MAX, Op::Foreign);
    if (node.op == Op::Foreign) return;
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (attribute.has_i()) node.attributes.push_back({attribute.name(), attribute.i()});
      if (attribute.has_f()) node.attributes.push_back({attribute.name(), attribute.f()});
    }
    Values inputs;
    for (const std::string& name : proto.input()) inputs.push_back(name.empty() ? nullptr : &unknown);
    node.setInputs(std::move(inputs));
    visit(node);
  });
}

int64_t irVersionOf(const Skeleton& model) { return model.proto().ir_version(); }

}  // namespace onnxslim
