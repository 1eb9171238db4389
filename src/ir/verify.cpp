#include "ir/verify.hpp"

#include <stdexcept>
#include <unordered_set>

#include "ir/walks.hpp"
#include "onnxslim/error.hpp"

namespace onnxslim {
namespace {

void require(bool holds, const Node& node, const char* fault) {
  if (!holds) throw std::logic_error((node.op == Op::Return ? "a graph's output list" : node.label()) + " " + fault);
}

void verifyNode(const Node& node, const Graph& graph) {
  require(node.graph == &graph, node, "is in the wrong graph");
  for (const Value* input : node.inputs()) {
    if (input == nullptr || input->constant) continue;
    require(input->graph != nullptr && graph.isWithin(*input->graph), node, "reads a value that is out of its scope");
    require(input->producer == nullptr || input->producer->isAttached(), node, "reads an erased node");
  }
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    require(output->producer == &node && output->graph == &graph, node, "has an output that is not its own");
    for (const Use& use : output->uses()) {
      require(use.node->isAttached() && use.node->input(use.index) == output, node, "has a stale use");
    }
  }
  for (const Graph* nested : node.subgraphs()) require(nested->owner == &node, node, "holds another node's graph");
}

void verifyOrder(const Node& node) {
  require(node.isAttached(), node, "is erased but still listed");
  for (const Values& values : {node.inputs(), node.captures()}) {
    for (const Value* value : values) {
      if (value == nullptr || value->producer == nullptr || value->graph != node.graph) continue;
      require(value->producer->position < node.position, node, "comes before a node that it reads");
    }
  }
}

void verifyGraphs(Graph& root) {
  forEachGraph(root, [](Graph& graph) {
    for (const Node* node : graph.nodes()) {
      if (node->isAttached()) verifyNode(*node, graph);
    }
    verifyNode(*graph.sink, graph);
    require(graph.outputs().size() == graph.outputPorts.size(), *graph.sink, "does not match the ports");
    try {
      for (const Node* node : graph.sort()) verifyOrder(*node);
    } catch (const Error& cycle) {
      throw std::logic_error(cycle.what());
    }
  });
}

}  // namespace

void verify(Model& model) {
  // Each graph is verified before it is searched for calls, since the search sorts it.
  std::unordered_set<const Function*> seen;
  for (std::vector<Graph*> pending{model.graph}; !pending.empty();) {
    Graph& next = *pending.back();
    pending.pop_back();
    verifyGraphs(next);
    for (const Node* node : nodesBelow(next)) {
      if (node->function != nullptr && seen.insert(node->function).second) pending.push_back(node->function->body);
    }
  }
}

}  // namespace onnxslim
