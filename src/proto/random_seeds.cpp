#include "proto/random_seeds.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <map>

#include "ir/op.hpp"
#include "proto/each_node.hpp"
#include "proto/schema.hpp"

namespace onnxslim {
namespace {

bool takesSeed(const onnx::NodeProto& node) {
  if (canonicalDomain(node.domain()) != kOnnx || node.output_size() == 0) return false;
  if (node.op_type() == "Dropout") return node.input_size() > 2;  // only that input turns training on
  return isRandom(findOp(kOnnx, node.op_type(), INT32_MAX, Op::Standard));
}

void setSeed(onnx::NodeProto& node, double seed) {
  auto& attributes = *node.mutable_attribute();
  const auto old = std::ranges::find(attributes, "seed", &onnx::AttributeProto::name);
  if (old != attributes.end()) attributes.erase(old);
  onnx::AttributeProto& attribute = *node.add_attribute();
  const bool isInteger = node.op_type() == "Dropout";
  attribute.set_name("seed");
  attribute.set_type(isInteger ? onnx::AttributeProto::INT : onnx::AttributeProto::FLOAT);
  isInteger ? attribute.set_i(static_cast<int64_t>(seed)) : attribute.set_f(static_cast<float>(seed));
}

}  // namespace

RandomSeeds::RandomSeeds(const Skeleton& original) : nodes_(randomNodesOf(original)) {}

std::vector<RandomSeeds::RandomNode> RandomSeeds::randomNodesOf(const Skeleton& model) {
  std::vector<RandomNode> nodes;
  forEachNode(model.proto(), [&](const onnx::NodeProto& node) {
    if (!takesSeed(node)) return;
    // The runtime's generator gives nearly the same first number for seeds that are small or close.
    const auto seed = static_cast<double>((nodes.size() + 1) * 10'368'889 % (1U << 24U));
    nodes.push_back({node.op_type(), node.name(), node.output(0), seed});
  });
  return nodes;
}

/// Nodes are paired by the name of their result, then by their own name, and those that are left by their order.
std::optional<std::vector<double>> RandomSeeds::seedsFor(const std::vector<RandomNode>& others) const {
  std::vector<std::optional<size_t>> counterparts(others.size());
  std::vector<bool> isTaken(nodes_.size());
  for (const auto label : {&RandomNode::output, &RandomNode::name, &RandomNode::type}) {
    using Key = std::pair<std::string_view, std::string_view>;
    std::map<Key, std::pair<std::vector<size_t>, std::vector<size_t>>> unpaired;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!isTaken[i]) unpaired[{nodes_[i].type, nodes_[i].*label}].first.push_back(i);
    }
    for (size_t i = 0; i < others.size(); ++i) {
      if (!counterparts[i]) unpaired[{others[i].type, others[i].*label}].second.push_back(i);
    }
    for (const auto& [key, sides] : unpaired) {
      const auto& [ours, theirs] = sides;
      for (size_t i = 0; ours.size() == theirs.size() && i < ours.size(); ++i) {
        counterparts[theirs[i]] = ours[i];
        isTaken[ours[i]] = true;
      }
    }
  }
  std::vector<double> seeds;
  for (const std::optional<size_t>& counterpart : counterparts) {
    if (!counterpart) return std::nullopt;
    seeds.push_back(nodes_[*counterpart].seed);
  }
  return seeds;
}

std::optional<Skeleton> RandomSeeds::appliedTo(const Skeleton& model) const {
  const auto seeds = seedsFor(randomNodesOf(model));
  if (!seeds) return std::nullopt;
  Skeleton copy = deepCopy(model);
  size_t next = 0;
  forEachNode(copy.proto(), [&](const onnx::NodeProto& node) {
    if (takesSeed(node)) setSeed(const_cast<onnx::NodeProto&>(node), seeds->at(next++));  // the copy is not const
  });
  return copy;
}

}  // namespace onnxslim
