#include "proto/operator_names.hpp"

#include <onnx/defs/schema.h>

#include "ir/op.hpp"
#include "proto/each_node.hpp"

namespace onnxslim {

std::string fullOperatorName(std::string_view domain, std::string_view type) {
  return std::string(domain.empty() ? "ai.onnx" : domain) + "." + std::string(type);
}

std::map<std::string, uint64_t> countByFullName(const Skeleton& skeleton) {
  std::map<std::string, uint64_t> counts;
  forEachNode(skeleton.proto(),
              [&](const onnx::NodeProto& node) { ++counts[fullOperatorName(node.domain(), node.op_type())]; });
  return counts;
}

std::set<std::string> knownOperatorNames() {
  std::set<std::string> names;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
    names.insert(fullOperatorName(schema.domain(), schema.Name()));
  for (size_t op = static_cast<size_t>(Op::Return) + 1; op < kOpCount; ++op)
    names.insert(fullOperatorName(domainOf(static_cast<Op>(op)), typeOf(static_cast<Op>(op))));
  return names;
}

}  // namespace onnxslim
