#include <algorithm>

#include "infer/operands.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

bool allowsZero(const Node& reshape) { return reshape.intAttribute("allowzero", 0) != 0; }

/// An Expand's target with 1 for every dim that its input has already, and without needless leading ones.
std::optional<Shape> leanExpandTarget(const Node& expand, const Prover& prover) {
  const Shape* input = expand.input(0)->shape();
  auto target = elementsOf(expand.input(1));
  if (input == nullptr || !target) return std::nullopt;
  for (size_t back = 1; back <= std::min(input->size(), target->size()); ++back) {
    Dim& dim = (*target)[target->size() - back];
    const Dim& own = (*input)[input->size() - back];
    if (dim.isKnown() && prover.broadcastsInto(std::span(&dim, 1), std::span(&own, 1))) dim = 1;
  }
  while (target->size() > 1 && target->size() <= input->size() && target->front() == 1) target->erase(target->begin());
  return prover.resolve(*target);
}

/// Another target with which the node gives the same result, and which needs fewer dims.
std::optional<Shape> leanTargetOf(const Node& node, const Prover& prover) {
  if (node.op == Op::Expand) return leanExpandTarget(node, prover);
  if (node.op != Op::Reshape || node.output()->shape() == nullptr) return std::nullopt;
  return leanTarget(node.input(0)->shape(), *node.output()->shape(), prover);
}

/// Plans a graph's shape arithmetic from what its other nodes read. Going in order, and offering each tensor only
/// once its producer has been passed, keeps the graph free of cycles.
class Collapse {
 public:
  explicit Collapse(Patch& patch) : patch_(patch), graph_(patch.prover().scope()), builder_(patch, patch.prover()) {}

  Verdict run() {
    const std::vector<Node*>& nodes = graph_.sort();
    if (std::ranges::none_of(nodes, [&](const Node* node) { return computesDims(*node); })) return Verdict::noMatch();
    findNeededNodes(nodes);
    for (const Node* node : nodes) {
      builder_.study(*node);
      for (Value* input : node->inputs()) {
        if (input != nullptr && input->graph != nullptr && input->graph != &graph_) builder_.offer(input);
      }
    }
    for (Node* node : nodes) visit(*node);
    visit(*graph_.sink);
    return patch_.gain() > 0 ? Verdict::rewrite() : Verdict::noMatch();
  }

 private:
  bool holdsDims(const Value* value) const {
    return value != nullptr && value->graph == &graph_ && value->producer != nullptr && builder_.requestFor(*value);
  }

  bool computesDims(const Node& node) const {
    const auto isDims = [&](const Value* output) {
      return output == nullptr || output->uses().empty() || holdsDims(output);
    };
    return !node.outputs.empty() && node.subgraphs().empty() && std::ranges::all_of(node.outputs, isDims);
  }

  void findNeededNodes(const std::vector<Node*>& nodes) {
    isNeeded_.assign(nodes.size(), false);
    const auto need = [&](const Values& values) {
      for (const Value* value : values) {
        if (value == nullptr || value->graph != &graph_ || value->producer == nullptr || holdsDims(value)) continue;
        isNeeded_[value->producer->position] = true;
      }
    };
    need(graph_.outputs());
    for (size_t i = nodes.size(); i-- > 0;) {
      if (!isNeeded_[i]) continue;
      need(nodes[i]->inputs());
      need(nodes[i]->captures());
    }
  }

  void visit(Node& node) {
    if (computesDims(node)) return;
    rebuildInputs(node);
    for (Graph* nested : hasPlainSubgraphs(node) ? node.subgraphs() : std::vector<Graph*>()) {
      forEachGraph(*nested, [&](const Graph& graph) {
        for (Node* inner : graph.nodes()) {
          if (inner->isAttached() && inner->graph == &graph) rebuildInputs(*inner);
        }
      });
    }
    for (Value* output : node.outputs) {
      builder_.offer(output, isNeeded_[node.position] ? ShapeBuilder::kIntermediate : ShapeBuilder::kOtherwiseUnused);
    }
  }

  /// The ways to compute an input, with the cheapest first.
  std::vector<ShapeBuilder::Plan> plansFor(const Node& node, size_t index) {
    std::vector<ShapeBuilder::Plan> plans;
    if (auto exact = builder_.plan(builder_.requestFor(*node.input(index)).value())) plans.push_back(std::move(*exact));
    const bool mayDiffer = index == 1 && node.graph == &graph_ && !allowsZero(node);
    const auto target = mayDiffer ? leanTargetOf(node, patch_.prover()) : std::nullopt;
    if (auto lean = target ? builder_.plan({*target}) : std::nullopt) {
      const bool isCheapest = plans.empty() || lean->cost <= plans[0].cost;
      plans.insert(isCheapest ? plans.begin() : plans.end(), std::move(*lean));
    }
    return plans;
  }

  void rebuildInputs(Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!holdsDims(node.input(i))) continue;
      for (const ShapeBuilder::Plan& plan : plansFor(node, i)) {
        Value* rebuilt = plan.build();
        if (patch_.target().misreads({node, i, *rebuilt})) continue;
        patch_.rewire(node, i, rebuilt);
        break;
      }
    }
  }

  Patch& patch_;
  Graph& graph_;
  ShapeBuilder builder_;
  /// By position: the graph's outputs depend on the elements that the node gives.
  std::vector<bool> isNeeded_;
};

Verdict makeTargetConstant(Node& node, Patch& patch) {
  const auto target = node.input(1)->constant ? std::nullopt : leanTargetOf(node, patch.prover());
  const auto numbers = target ? constants(*target) : std::nullopt;
  if (!numbers) return Verdict::noMatch();
  return replaceWith(node, patch.addLike(node, {node.input(0), patch.list(*numbers)}, {{"allowzero"}}).output(), patch);
}

Verdict dropIdleAllowZero(Node& node, Patch& patch) {
  const auto target = allowsZero(node) && !node.input(1)->constant ? elementsOf(node.input(1)) : std::nullopt;
  const auto isNotZero = [&](const Dim& dim) { return patch.prover().differs(dim, 0); };
  if (!target || !std::ranges::all_of(*target, isNotZero)) return Verdict::noMatch();
  return replaceWith(node, patch.addLike(node, node.inputs(), {{"allowzero"}}).output(), patch);
}

}  // namespace

Rule makeTargetsConstant() {
  return shapeBased({"constant-target", {Op::Reshape, Op::Expand}, makeTargetConstant, Rule::Group::Folding});
}

Rule dropAllowZero() { return shapeBased({"drop-allowzero", {Op::Reshape}, dropIdleAllowZero}); }

Rule collapseShapeArithmetic() {
  return shapeBased({"collapse-shape-arithmetic",
                     {Op::Return},
                     [](Node& /*sink*/, Patch& patch) { return Collapse(patch).run(); },
                     Rule::Group::Folding});
}

}  // namespace onnxslim
