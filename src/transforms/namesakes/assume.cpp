#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "infer/inference.hpp"
#include "infer/size_check.hpp"
#include "ir/symbols.hpp"
#include "ir/walks.hpp"
#include "transforms/namesakes/namesakes.hpp"

namespace onnxslim {
namespace {

/// The nodes that lead to a product with the result of a Softmax, or to an attention operator.
std::unordered_set<const Node*> nodesUpToAttention(Graph& graph) {
  constexpr int kFarthest = 6;
  std::vector<const Node*> ends;
  for (const Node* node : nodesBelow(graph)) {
    if (hasAnyTrait(node->op, kAttends)) ends.push_back(node);
    if (node->op != Op::Softmax) continue;
    for (int step = 0; step < kFarthest && node->output() != nullptr && !node->output()->uses().empty(); ++step) {
      node = node->output()->uses().front().node;
      if (node->op == Op::MatMul || node->op == Op::Einsum) ends.push_back(node);
    }
  }
  return withAncestors(std::move(ends));
}

/// What a branch needs is demanded only of the runs that take it. A loop's body may be copied, so it holds no demand.
Graph& demandingGraphOf(const Node& node) {
  Graph* demanding = node.graph;
  for (const Graph* graph = node.graph; graph->owner != nullptr; graph = graph->parent()) {
    if (graph->owner->op != Op::If) demanding = graph->parent();
  }
  return *demanding;
}

/// The input axis that each symbol stands for, by its id. Nothing must have been learnt of the inputs yet.
using SymbolAxes = std::map<uint32_t, InputAxis>;

SymbolAxes axesBySymbol(const Graph& graph) {
  SymbolAxes axes;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Shape* shape = graph.inputs[input]->shape();
    for (size_t axis = 0; shape != nullptr && axis < shape->size(); ++axis) {
      if (const Atom* symbol = (*shape)[axis].asAtom()) axes[symbol->id] = {input, axis};
    }
  }
  return axes;
}

/// Equates the symbols of one name that a node uses together.
class Meeting {
 public:
  Meeting(const Node& node, const Values& inputs, const SymbolAxes& axes)
      : node_(node), inputs_(inputs), axes_(axes), learner_(*node.graph, &assumptionCount_) {}

  void run() {
    const Shape first = shapeOf(node_.input(0));
    const Shape result = shapeOf(node_.output());
    for (size_t i = 1; broadcasts(node_.op) && i < node_.inputs().size(); ++i) {
      for (size_t earlier = 0; earlier < i; ++earlier)
        meetFromEnd(shapeOf(node_.input(earlier)), shapeOf(node_.input(i)));
    }
    if (node_.op == Op::MatMul) {
      const Shape second = shapeOf(node_.input(1));
      if (!first.empty() && second.size() >= 2) meet(first.back(), second[second.size() - 2]);
    }
    const bool readsMask = (node_.op == Op::Gather || node_.op == Op::GatherND) && !isFloat(node_.input(0)->type());
    if (readsMask) pairUp(product(first), product(result), areBatches);
    if (node_.op == Op::Reshape) meetAsFactors(product(first), product(result));
    for (const Dim& dim : result) meetInside(dim);
  }

 private:
  Shape shapeOf(const Value* value) const {
    return value != nullptr && value->shape() != nullptr ? learner_.resolve(*value->shape()) : Shape();
  }

  void meetFromEnd(const Shape& a, const Shape& b) {
    for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) meet(a[a.size() - back], b[b.size() - back]);
    // All layers share a mask whose sizes are computed from the cache of one of them.
    const auto isMatrix = [](const Shape& s) { return s.size() == 4 && !s[2].isConstant() && !s[3].isConstant(); };
    const auto areCaches = [&](InputAxis x, InputAxis y) {
      return x.axis == y.axis && inputs_[x.input]->fact.hasRank(4) && inputs_[y.input]->fact.hasRank(4);
    };
    if (isMatrix(a) && isMatrix(b)) pairUp(a[2] * a[3], b[2] * b[3], areCaches);
  }

  void meet(const Dim& a, const Dim& b) {
    for (const Dim& x : operandsOf(a, Atom::Kind::Broadcast)) {
      for (const Dim& y : operandsOf(b, Atom::Kind::Broadcast)) {
        if (x != y && areNamesakes(x, y)) pairUp(x, y);
      }
    }
  }

  /// In a sum, a symbol may be only a part of its namesake, as the new tokens are of a mask.
  void meetAsFactors(const Dim& a, const Dim& b) {
    if (a.terms().size() == 1 && b.terms().size() == 1) return pairUp(a, b);
    pairUp(a, b, areBatches);
  }

  static bool areBatches(InputAxis x, InputAxis y) { return x.axis == 0 && y.axis == 0; }

  /// A size that is the minimum, the quotient or the broadcast of others shows that those have met.
  void meetInside(const Dim& dim) {
    for (const Term& term : dim.terms()) {
      for (const AtomPtr& atom : term.factors) {
        const std::vector<Dim>& operands = atom->operands;
        if (atom->kind == Atom::Kind::FloorDiv) meetAsFactors(operands[0], operands[1]);
        for (size_t i = 0; i < operands.size(); ++i) {
          meetInside(operands[i]);
          for (size_t earlier = 0; earlier < i; ++earlier) meet(operands[earlier], operands[i]);
        }
      }
    }
  }

  /// A name that stands for two symbols on one side, as in a sum of two lengths, says nothing.
  void pairUp(const Dim& a, const Dim& b, const std::function<bool(InputAxis, InputAxis)>& fit = {}) {
    std::map<std::string, std::array<std::set<uint32_t>, 2>> byName;
    a.forEachSymbol([&](const AtomPtr& symbol) { byName[symbol->name][0].insert(symbol->id); });
    b.forEachSymbol([&](const AtomPtr& symbol) { byName[symbol->name][1].insert(symbol->id); });
    byName.erase("");
    for (const auto& [name, sides] : byName) {
      std::vector<uint32_t> left;
      std::vector<uint32_t> right;
      std::ranges::set_difference(sides[0], sides[1], std::back_inserter(left));
      std::ranges::set_difference(sides[1], sides[0], std::back_inserter(right));
      if (left.size() != 1 || right.size() != 1) continue;
      if (fit && !fit(axes_.at(left[0]), axes_.at(right[0]))) continue;
      demandingGraphOf(node_).equalAxes.join(axes_.at(left[0]), axes_.at(right[0]));
      learner_.assumeEqual(Dim::symbol(left[0], name), Dim::symbol(right[0], name));
    }
  }

  const Node& node_;
  const Values& inputs_;
  const SymbolAxes& axes_;
  size_t assumptionCount_ = 0;
  Learner learner_;
};

TransformResult assumeWhatMeets(Model& model) {
  const std::unordered_set<const Node*> nodes = nodesUpToAttention(*model.graph);
  if (nodes.empty()) return {};
  std::optional<SymbolAxes> axes;
  forgetFacts(model);
  Inference(model, [&](const Node& node) {
    if (!axes) axes = axesBySymbol(*model.graph);
    if (nodes.contains(&node)) Meeting(node, model.graph->inputs, *axes).run();
  }).run();
  bool isUnchecked = false;
  forEachGraph(*model.graph, [&](Graph& graph) {
    if (graph.equalAxes.empty() || carrierOfSizeCheck(model, graph) != nullptr) return;
    graph.equalAxes = {};
    isUnchecked = true;
  });
  if (isUnchecked) forgetFacts(model);
  return {};
}

}  // namespace

Transform assumeNamesakesEqual() { return {"assume-sizes", assumeWhatMeets}; }

}  // namespace onnxslim
