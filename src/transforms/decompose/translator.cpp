#include "transforms/decompose/translator.hpp"

#include <algorithm>
#include <ranges>

#include "proto/history.hpp"
#include "proto/schema.hpp"
#include "proto/signature.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"
#include "transforms/decompose/spellings.hpp"
#include "transforms/opset/changes.hpp"

namespace onnxslim {
namespace {

/// Counts a level of recursion for as long as it lives.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(++depth) {}
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

  bool isOutermost() const { return depth_ == 1; }

 private:
  int& depth_;
};

bool isNeeded(const Value* value) { return value != nullptr && !value->uses().empty(); }

Node& addTwin(Model& model, const Node& node) {
  Node& twin = NodeBuilder::beside(model, node).addLike(node, node.inputs());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.output(i) != nullptr) twin.output(i)->fact = node.output(i)->fact;
  }
  return twin;
}

/// A reader of the twin's results, by which they are found again however often they are replaced.
Node& addHolder(Model& model, const Node& node, const Node& twin) {
  Values held = twin.outputs;
  for (size_t i = 0; i < held.size(); ++i) held[i] = isNeeded(node.output(i)) ? held[i] : nullptr;
  Node& holder = model.newNode(Op::Return, std::move(held));
  holder.graph = node.graph;
  holder.attach();
  return holder;
}

void nameAfter(const Node& original, const std::vector<Node*>& parts) {
  const std::string stem = original.output() != nullptr ? original.output()->name.substr(0, 64) : original.type;
  for (const Node* part : parts) {
    for (Value* output : part->outputs) {
      if (output != nullptr && output->name.empty()) output->name = stem + "_" + part->type;
    }
  }
}

}  // namespace

void Translator::convert(Node& node) {
  const int wanted = schemaVersion({}, node.type, opset_);
  if (wanted == node.version && wanted > 0) {
    // The same version can still be lost, since the runtime expands a function at some opsets and not at others.
    const bool isLost = depth_ == 0 && isDefinedByFunction(node.type, opset_) && !kernels_.has(node, opset_) &&
                        kernels_.has(node, model_.opset());
    if (isLost) spellOut(node);
    return;
  }
  const Nesting nesting(depth_);
  if (nesting.isOutermost()) ranBefore_ = kernels_.has(node, model_.opset());
  const size_t count = model_.nodeCount();
  try {
    if (wanted == 0 || node.version == 0)
      throw Unconvertible("opset " + std::to_string(opset_) + " has no " + printable(node.type));
    changeVersion(node, opset_);
  } catch (const Unconvertible& obstacle) {
    try {
      return spellOut(node);
    } catch (const Unconvertible& other) {
      if (wanted != 0 && tryInWiderType(node)) return;
      if (wanted != 0) throw obstacle;
      throw Unconvertible(std::string(obstacle.what()) + ", and " + other.what());
    }
  }
  requireKernel(node);
  nameAfter(node, nodesSince(count));
  fitSince(count);
}

void Translator::spellOut(Node& node) {
  if (std::ranges::count(underWay_, node.type) > 0) throw Unconvertible(kHasNoSpelling);
  respell(node, spell::anyNode);
}

bool Translator::tryInWiderType(Node& node) {
  try {
    respell(node, spell::inWiderType);
    return true;
  } catch (const Unconvertible&) {
    return false;
  }
}

void Translator::respell(Node& node, Spelling spelling) {
  const auto isPinned = [](const Value* output) { return output != nullptr && output->pinned; };
  if (std::ranges::any_of(node.outputs, isPinned)) throw Unconvertible("something refers to its result by name");
  if (!node.subgraphs().empty() || node.function != nullptr) throw Unconvertible(kHasNoSpelling);
  const Nesting nesting(depth_);
  if (nesting.isOutermost()) ranBefore_ = !node.domain.empty() || kernels_.has(node, model_.opset());
  const size_t count = model_.nodeCount();
  Node& twin = addTwin(model_, node);
  Node& holder = addHolder(model_, node, twin);
  underWay_.push_back(node.type);
  try {
    decompose(twin, spelling);
    inferSince(count);
    for (Node* part : nodesSince(count)) foldTrivial(*part);
    fitSince(count);
  } catch (const Unconvertible&) {
    underWay_.pop_back();
    holder.detach();
    for (Node* part : nodesSince(count)) part->detach();
    throw;
  }
  underWay_.pop_back();
  holder.detach();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value* result = holder.input(i);
    if (result == nullptr) continue;
    if (result->producer != nullptr && result->producer->id >= count) result->name = node.output(i)->name;
    replaceAllUses(*node.output(i), *result);
  }
  nameAfter(node, nodesSince(count));
  for (const Node* part : nodesSince(count)) model_.origins.noteSuccessor(node, *part);
  node.detach();
}

std::vector<Node*> Translator::nodesSince(size_t count) const {
  std::vector<Node*> nodes;
  for (size_t id = count; id < model_.nodeCount(); ++id) {
    Node& node = model_.node(static_cast<uint32_t>(id));
    if (node.isAttached() && node.op != Op::Return) nodes.push_back(&node);
  }
  return nodes;
}

/// Twice, because a node that an adapter has appended may be older than what it reads.
void Translator::inferSince(size_t count) {
  for (int round = 0; round < 2; ++round) {
    for (Node* node : nodesSince(count)) inference_.update(*node);
  }
}

void Translator::changeVersion(Node& node, int opset) {
  const size_t count = model_.nodeCount();
  Conversion conversion(model_, calls_, node, opset);
  adaptToOpset(conversion);
  if (const std::string lack = whatSignatureLacks(conversion.node()); !lack.empty())
    throw Unconvertible("in opset " + std::to_string(opset) + " it " + lack);
  conversion.commit();
  for (Node* helper : nodesSince(count)) {
    if (helper->input(0) == nullptr || helper->input(0)->producer != &node) inference_.update(*helper);
  }
  inference_.update(node);
  inferSince(count);
}

void Translator::decompose(Node& node, Spelling spelling) {
  if (node.domain.empty() && node.version > 0 && node.version < schemaVersion({}, node.type, Decomposer::kOpset))
    changeVersion(node, Decomposer::kOpset);
  Decomposer decomposer(model_, inference_, target_, node);
  Values results = spelling(decomposer);
  results.resize(node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!isNeeded(node.output(i))) continue;
    if (results[i] == nullptr) throw Unconvertible("its output number " + std::to_string(i + 1) + " is read");
    replaceAllUses(*node.output(i), *results[i]);
  }
  node.detach();
}

/// Bodies compute their axes and their constants' types, but an older opset needs those as they are.
void Translator::foldTrivial(Node& node) {
  if (!node.isAttached() || node.outputs.size() != 1) return;
  const Fact& fact = node.output()->fact;
  const bool casts = (node.op == Op::Cast || node.op == Op::CastLike) && isKnown(fact.type);
  Value* x = node.input(0);
  Value* simpler = nullptr;
  if (fact.constantElements() && fact.staticDims()) {
    simpler = &model_.sharedConstant(Tensor::ofIntegers(fact.type, *fact.staticDims(), *fact.constantElements()));
  } else if (node.op == Op::Identity || (casts && x->type() == fact.type)) {
    simpler = x;
  } else if (casts && isFloat(fact.type) && x->constant && x->constant->count() == 1 && x->constant->isNumeric()) {
    simpler = &model_.sharedConstant(Tensor::ofNumbers(fact.type, x->constant->dims(), x->constant->numbers()));
  } else if (casts && node.op == Op::CastLike) {
    simpler = Decomposer(model_, inference_, target_, node).cast(x, fact.type);
  }
  if (simpler != nullptr) replaceAllUses(*node.output(), *simpler);
}

void Translator::fitSince(size_t count) {
  std::vector<Node*> parts = nodesSince(count);
  for (Node* part : std::views::reverse(parts)) {
    if (std::ranges::none_of(part->outputs, isNeeded)) part->detach();
  }
  std::unordered_set<const Node*> foldable;
  const auto willBeConstant = [&](const Value* input) {
    return input == nullptr || input->constant || foldable.contains(input->producer);
  };
  for (Node* part : nodesSince(count)) {
    if (!part->isAttached()) continue;
    if (std::ranges::all_of(part->inputs(), willBeConstant)) foldable.insert(part);
    const std::string type = part->type;
    try {
      convert(*part);
      if (part->isAttached() && !foldable.contains(part) && target_.rejects(*part)) spellOut(*part);
    } catch (const Unconvertible& obstacle) {
      throw Unconvertible("it would need " + type + ": " + obstacle.what());
    }
    if (part->isAttached()) requireKernel(*part);
  }
}

void Translator::requireKernel(Node& node) {
  if (ranBefore_ && !kernels_.has(node, opset_) && !tryInWiderType(node))
    throw Unconvertible("ONNX Runtime has no " + kernelName(node, opset_));
}

}  // namespace onnxslim
