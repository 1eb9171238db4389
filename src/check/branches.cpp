#include "check/branches.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/walks.hpp"
#include "observe/graph_probes.hpp"
#include "observe/observer.hpp"

namespace onnxslim {
namespace {

bool isThenBranch(const Graph& graph) { return graph.owner->subgraph("then_branch") == &graph; }

bool canNeverRun(const Graph& graph) {
  if (graph.owner->op != Op::If) return false;
  const auto condition = graph.owner->input(0)->fact.constantElements();
  return condition && condition->size() == 1 && (condition->front() != 0) != isThenBranch(graph);
}

std::string describeBranch(const Graph& graph) {
  if (graph.owner->op != Op::If) return "the body of " + graph.owner->label();
  return (isThenBranch(graph) ? "the then branch of " : "the else branch of ") + graph.owner->label();
}

}  // namespace

std::vector<std::string> findUnreachedBranches(Model& model, const std::vector<Sample>& samples, Watch& watch) {
  const auto branches = [](const Node* node) { return node->op == Op::If || node->op == Op::Loop; };
  if (std::ranges::none_of(nodesBelow(*model.graph), branches)) return {};
  watch.beginStep("finding the branches that never run");
  const std::unique_ptr<Model> probed = model.clone().model;
  Value& mark = probed->newConstant(Tensor::scalar(DataType::Float, 1).reshaped({1}));
  std::vector<const Graph*> graphs;
  const auto markGraph = [&](GraphProbes& probes, const Graph& graph) {
    probes.record(&mark);
    graphs.push_back(&graph);
  };
  const std::string output = GraphProbes::insert(*probed, markGraph, [](GraphProbes&, Node&) {});

  std::unordered_set<const Graph*> reached;
  try {
    Observer observer(*probed, watch);
    for (const Sample& sample : samples) {
      const std::vector<double> marks = observer.session().run(sample.inputs, {output}).at(0).at(0).numbers();
      for (size_t i = 0; i < graphs.size(); ++i) {
        if (marks.at(i) > 0) reached.insert(graphs[i]);
      }
    }
  } catch (const RuntimeFailure& failure) {
    return {std::string("perhaps some, which could not be found out: ") + failure.what()};
  }
  std::vector<std::string> unreached;
  for (const Graph* graph : graphs) {
    if (!reached.contains(graph) && reached.contains(graph->parent()) && !canNeverRun(*graph))
      unreached.push_back(describeBranch(*graph));
  }
  return unreached;
}

}  // namespace onnxslim
