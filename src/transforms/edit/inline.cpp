#include "transforms/edit/inline.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "rewrite/body_copier.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

Error cannotInline(const Function& function, const std::string& why) {
  return Error{"the function " + quote(function.name) + " cannot be inlined: " + why};
}

/// Counts the nodes that inlining will make, before it makes any.
class InlinedSize {
 public:
  double of(Graph& graph, int depth = 0) {
    constexpr int kDeepest = 200;
    double count = 0;
    for (const Node* node : nodesBelow(graph)) {
      ++count;
      if (node->op != Op::Call) continue;
      if (depth == kDeepest) throw cannotInline(*node->function, "it calls itself, or its calls nest too deeply");
      if (!counts_.contains(node->function)) counts_[node->function] = of(*node->function->body, depth + 1);
      count += counts_[node->function];
    }
    return count;
  }

 private:
  std::unordered_map<const Function*, double> counts_;
};

void requireCopyable(const Node& call) {
  Node defaults;
  defaults.attributes = call.function->defaults;
  for (const auto& graphs : {std::vector{call.function->body}, call.subgraphs(), defaults.subgraphs()}) {
    for (Graph* graph : graphs) {
      if (const auto obstacle = obstacleToCopying(*graph)) throw cannotInline(*call.function, *obstacle);
    }
  }
}

/// Imports the domain of a node that was copied out of the function, and throws if the node has lost its meaning.
void naturalize(Model& model, const Node& node, const Function& function) {
  for (const Graph* nested : node.subgraphs()) {
    if (std::ranges::count(nested->outputs(), nullptr) > 0) throw cannotInline(function, "a call omits a needed input");
  }
  const auto own = function.opsets.find(node.domain);
  if (own == function.opsets.end()) return;
  const int opset = model.opsets.insert(*own).first->second;
  if (keepsMeaning(node, own->second, opset)) return;
  throw cannotInline(function, node.label() + " needs opset " + std::to_string(own->second) + ", and the model has " +
                                   std::to_string(opset));
}

void replaceOutput(NodeBuilder& builder, Value& output, Value& result, bool isNew) {
  if (output.pinned) {
    output.producer = &builder.addNode(Op::Identity, {&result}, {}, 0);
    output.producer->outputs = {&output};
    return;
  }
  if (!isNew || result.constant) builder.model().origins.noteReplacement(output, result);
  replaceAllUses(output, result);
  if (!isNew) return;
  result.name = output.name;
  result.declaredType = output.declaredType;
}

/// The calls that the function's body brings are added to `calls`.
void inlineCall(Model& model, Node& call, std::vector<Node*>& calls) {
  requireCopyable(call);
  const auto firstNode = static_cast<uint32_t>(model.nodeCount());
  const size_t firstValue = model.valueCount();
  NodeBuilder builder = NodeBuilder::beside(model, call);
  const Values results = copyCalledBody(call, builder);
  const size_t endOfCopies = model.nodeCount();
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    Value* output = std::exchange(call.outputs[i], nullptr);
    if (output == nullptr || (output->uses().empty() && !output->pinned)) continue;
    if (i >= results.size() || results[i] == nullptr)
      throw cannotInline(*call.function, "a call reads a missing output");
    replaceOutput(builder, *output, *results[i], results[i]->id >= firstValue);
  }
  for (uint32_t id = firstNode; id < model.nodeCount(); ++id) {
    Node& node = model.node(id);
    if (!node.isAttached() || node.op == Op::Return) continue;
    if (id < endOfCopies) naturalize(model, node, *call.function);
    model.origins.noteSuccessor(call, node);
    if (node.op == Op::Call) calls.push_back(&node);
  }
  eraseDead({&call});  // with the graphs that it was given
  call.detach();
}

/// Unless a call had to stay, nothing needs the functions or their domains. The writer leaves out uncalled functions.
void dropFunctions(Model& model) {
  std::set<std::string_view> domains{kOnnx};
  for (const Node* node : nodesBelow(*model.graph)) {
    if (node->function != nullptr) return;
    domains.insert(node->domain);
  }
  for (const Function& function : model.functions) {
    if (!domains.contains(function.domain) && model.opsets.size() > 1) model.opsets.erase(function.domain);
    for (Node* node : nodesBelow(*function.body)) node->detach();  // they must not count as readers of constants
  }
}

TransformResult inlineCalls(Model& model) {
  constexpr double kMostNodes = 2e6;
  if (model.functions.empty()) return {};
  if (InlinedSize().of(*model.graph) > kMostNodes)
    throw Error("inlining its functions would make over 2 million nodes");
  std::vector<Node*> calls = nodesBelow(*model.graph);
  std::erase_if(calls, [](const Node* node) { return node->op != Op::Call; });
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]->isAttached()) inlineCall(model, *calls[i], calls);
  }
  dropFunctions(model);
  return {};
}

}  // namespace

Transform inlineFunctions() { return {.name = "inline", .change = inlineCalls, .outdatesFacts = true}; }

std::unique_ptr<Model> inlinedCopyOf(Model& model) {
  std::unique_ptr<Model> copy = model.clone().model;
  applyTransform(inlineFunctions(), *copy);
  return copy;
}

}  // namespace onnxslim
