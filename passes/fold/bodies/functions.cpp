#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "fold/fold.hpp"
#include "ir/walks.hpp"
#include "rewrite/body_copier.hpp"

namespace onnxslim {
namespace {

/// Vendors name their domains after the web, and their runtimes may have a kernel in the place of the body.
bool mayBeImplemented(const Function& function) {
  constexpr std::array kVendorPrefixes{"ai.", "com.", "org.", "trt."};
  return function.domain.empty() ||
         std::ranges::any_of(kVendorPrefixes, [&](const char* prefix) { return function.domain.starts_with(prefix); });
}

/// Whether the node means under the model's opsets what it means under the function's.
bool fitsOpsets(const Node& node, const Function& function, const Model& model) {
  const auto own = function.opsets.find(node.domain);
  if (own == function.opsets.end()) return false;
  const auto outer = model.opsets.find(node.domain);
  if (outer == model.opsets.end())  // the driver imports version 1 for the nodes that it adds
    return own->second == 1 && !node.domain.empty() && node.graph == function.body;
  return keepsMeaning(node, own->second, outer->second);
}

/// Only plain attributes are handed on: rules take the subgraphs of a valid node for granted.
bool takesUnusualAttribute(const Node& node, const Node& call) {
  return std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
    const auto* reference = std::get_if<AttributeReference>(&attribute.content);
    if (reference == nullptr) return false;
    const Attributes& source =
        call.findAttribute(reference->name) != nullptr ? call.attributes : call.function->defaults;
    const auto given = std::ranges::find(source, reference->name, &Attribute::name);
    if (given == source.end())
      return node.op == Op::If || node.op == Op::Loop || node.op == Op::Scan || node.op == Op::Constant;
    return std::holds_alternative<std::monostate>(given->content) || std::holds_alternative<Graph*>(given->content) ||
           std::holds_alternative<Attribute::Graphs>(given->content);
  });
}

std::optional<std::string> obstacleToInlining(const Node& call, const Model& model) {
  Graph& body = *call.function->body;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (call.input(i) == nullptr && !body.inputs[i]->uses().empty()) return "a call leaves out an input";
  }
  if (call.outputs.size() > body.outputs().size() || std::ranges::count(body.outputs(), nullptr) > 0)
    return "a call reads a missing output";
  for (const Node* node : nodesBelow(body)) {
    if (!fitsOpsets(*node, *call.function, model)) return node->label() + " needs another opset than the model has";
    if (takesUnusualAttribute(*node, call)) return "a call passes a graph or a type, or leaves out an attribute";
  }
  return obstacleToCopying(body);
}

/// Knows the calls of each function that the result would hold.
class CallCensus {
 public:
  void update(Model& model) {
    for (; nextFunction_ < model.functions.size(); ++nextFunction_)
      functionOfBody_[model.functions[nextFunction_].body] = &model.functions[nextFunction_];
    for (; nextNode_ < model.nodeCount(); ++nextNode_) {
      Node& node = model.node(nextNode_);
      if (node.function != nullptr) calls_[node.function].push_back(&node);
    }
    main_ = model.graph;
  }

  const Node* firstCall(const Function& function, int depth = 0) {
    std::deque<Node*>& calls = calls_[&function];
    while (!calls.empty() && !isLive(*calls.front(), depth)) calls.pop_front();
    return calls.empty() ? nullptr : calls.front();
  }

  /// Empty if a function that stays calls it.
  std::vector<Node*> callsInMain(const Function& function) {
    std::vector<Node*> live;
    for (Node* call : std::deque(calls_[&function])) {
      if (!isLive(*call, 0)) continue;
      if (outermostGraphOf(*call) != main_) return {};
      live.push_back(call);
    }
    return live;
  }

 private:
  /// Null for a node that is gone, or is part of the copy of a body that inference works on.
  static const Graph* outermostGraphOf(const Node& node) {
    if (!node.isAttached()) return nullptr;
    const Node* owner = node.graph->owner;
    if (owner == nullptr) return node.graph;
    return owner->expansion == node.graph ? nullptr : outermostGraphOf(*owner);
  }

  bool isLive(const Node& call, int depth) {
    constexpr int kDeepest = 200;  // a function may call itself
    const Graph* graph = outermostGraphOf(call);
    const auto caller = functionOfBody_.find(graph);
    if (caller == functionOfBody_.end()) return graph == main_;
    return depth == kDeepest || firstCall(*caller->second, depth + 1) != nullptr;
  }

  const Graph* main_ = nullptr;
  size_t nextFunction_ = 0;
  uint32_t nextNode_ = 0;
  std::unordered_map<const Graph*, const Function*> functionOfBody_;
  std::unordered_map<const Function*, std::deque<Node*>> calls_;
};

/// The body goes only with the last call, so it decides for all calls of a function when it meets the first one.
class FunctionInliner {
 public:
  Verdict apply(Node& call, Patch& patch) {
    const Function& function = *call.function;
    if (!approved_.contains(&call)) {
      census_.update(patch.model());
      if (census_.firstCall(function) != &call) return Verdict::noMatch();
      const std::vector<Node*> calls = census_.callsInMain(function);
      if (auto objection = objectionToInlining(function, calls, patch.model())) return Verdict::decline(*objection);
      approved_.insert(calls.begin(), calls.end());
    }
    const Values results = copyCalledBody(call, patch);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] != nullptr) patch.replace(call.outputs[i], results[i]);
    }
    return Verdict::rewrite();
  }

 private:
  static std::optional<std::string> objectionToInlining(const Function& function, const std::vector<Node*>& calls,
                                                        const Model& model) {
    if (mayBeImplemented(function)) return "a runtime may implement the functions of its domain itself";
    if (calls.empty()) return "another function calls it too";
    const int64_t size = std::ssize(nodesBelow(*function.body));
    int64_t inlined = 0;
    for (const Node* call : calls) {
      inlined += call->expansion != nullptr ? countUnfoldable(call->expansion->sort()) : size;
      if (calls.size() > 1 && inlined >= std::ssize(calls) + size) return "it would leave no fewer nodes";
      if (auto obstacle = obstacleToInlining(*call, model)) return obstacle;
    }
    return std::nullopt;
  }

  CallCensus census_;
  std::unordered_set<const Node*> approved_;
};

}  // namespace

Rule inlineSmallFunctions() {
  const auto apply = [inliner = std::make_shared<FunctionInliner>()](Node& call, Patch& patch) {
    return inliner->apply(call, patch);
  };
  return {"inline-function", {Op::Call}, apply};
}

}  // namespace onnxslim
