#include "rewrite/rewriter.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ir/walks.hpp"
#include "rewrite/dead_code.hpp"
#include "rewrite/objections.hpp"
#include "rewrite/size_reads.hpp"
#include "rewrite/trace.hpp"

namespace onnxslim {
namespace {

/// A new value that stands for an old one is that one to a reader of the file, and has all its facts.
void inherit(Value& heir, const Value& old) {
  if (heir.name.empty()) heir.name = old.name;
  if (heir.producer == nullptr || heir.producer->isAttached()) return;
  if (old.producedBy(Op::Foreign) == nullptr) heir.annotation = old.annotation;
  heir.declaredType = old.declaredType;
  if (old.fact.shape) heir.fact = old.fact;
}

bool isInBodyOf(const Node& node, const Node& holder) {
  return node.graph->owner == &holder || (holder.function != nullptr && node.graph == holder.function->body);
}

}  // namespace

size_t Rewriter::sweep(const Rules& rules) {
  std::vector<std::string_view> names;
  std::ranges::transform(rules, std::back_inserter(names), &Rule::name);
  const std::pair now(commits_, inference_.runs());
  const auto [last, isFirst] = lastSweeps_.try_emplace(std::move(names), now);
  if (!isFirst && std::exchange(last->second, now) == now) return 0;  // the rules have seen this very graph
  std::erase_if(ledger_.misses,
                [&](const auto& miss) { return std::ranges::count(rules, miss.first.second, &Rule::name) > 0; });
  exactNodes_.reset();
  RuleIndex index;
  for (const Rule& rule : rules) {
    for (size_t op = 0; op < kOpCount; ++op) {
      const auto root = static_cast<Op>(op);
      if (rule.roots.empty() ? root != Op::Return : std::ranges::count(rule.roots, root) > 0)
        index.at(op).push_back(&rule);
    }
  }
  return sweep(*model_.graph, index);
}

size_t Rewriter::sweep(Graph& graph, const RuleIndex& index) {
  const std::vector<Node*>& sorted = graph.sort();
  std::vector<Node*> worklist{graph.sink};
  worklist.insert(worklist.end(), sorted.rbegin(), sorted.rend());
  size_t rewrites = 0;
  // Two rules that undo each other would otherwise never end.
  for (size_t visits = 16 * sorted.size() + 4096; !worklist.empty() && visits > 0; --visits) {
    Node& node = *worklist.back();
    worklist.pop_back();
    if (!node.isAttached()) continue;
    refresh(node);
    for (const Rule* rule : index.at(static_cast<size_t>(node.op))) {
      if (!tryRule(*rule, node, worklist)) continue;
      ++rewrites;
      if (!node.isAttached()) break;
      refresh(node);
    }
    if (!node.isAttached() || !hasPlainSubgraphs(node)) continue;
    for (Graph* nested : node.subgraphs()) rewrites += sweep(*nested, index);
  }
  return rewrites;
}

bool Rewriter::tryRule(const Rule& rule, Node& node, std::vector<Node*>& worklist) {
  if (!rule.isRequired && commits_ >= settings_.stopAfter.value_or(UINT64_MAX)) return false;
  Patch patch(model_, inference_, settings_, node);
  Verdict verdict = rule.apply(node, patch);
  if ((verdict.rewrites || verdict.lacking) && rule.changesRounding && needsExactRounding(node)) {
    verdict = Verdict::decline("a later node would magnify the change in rounding");
  } else if (verdict.rewrites) {
    rereadSwallowedSizes(patch);
    verdict = objectionTo(patch).value_or(verdict);
  }
  if (!verdict.rewrites && !verdict.reason.empty())
    ledger_.misses.insert_or_assign({node.id, rule.name},
                                    Ledger::Miss{&node, std::move(verdict.reason), verdict.lacking});
  if (!verdict.rewrites || (filter_ && !filter_(rule, node))) return false;
  if (settings_.onTrace) settings_.onTrace(describeRewrite(commits_ + 1, rule, patch));
  if (!verdict.reason.empty()) ledger_.compromises.push_back({node.label(), std::string(rule.name), verdict.reason});
  commit(patch, worklist);
  ++commits_;
  ++ledger_.rewrites[rule.name];
  return true;
}

bool Rewriter::needsExactRounding(const Node& node) {
  if (!settings_.target->guardsRounding) return false;
  if (!exactNodes_) {
    std::vector<const Node*> magnifiers;
    for (const Node* candidate : model_.graph->nodes()) {
      if (candidate->isAttached() && magnifiesRounding(*candidate)) magnifiers.push_back(candidate);
    }
    exactNodes_ = withAncestors(std::move(magnifiers));
  }
  return node.graph->owner != nullptr ? needsExactRounding(*node.graph->owner) : exactNodes_->contains(&node);
}

void Rewriter::commit(Patch& patch, std::vector<Node*>& worklist) {
  Node& root = patch.root_;
  std::vector<Node*> added = patch.hoisted_ != nullptr ? patch.hoisted_->sort() : std::vector<Node*>();
  if (patch.hoisted_ != nullptr) root.graph->equalAxes.join(patch.hoisted_->equalAxes);
  added.insert(added.end(), patch.nodes_.begin(), patch.nodes_.end());
  std::vector<Node*> candidates = added;
  for (const auto& [original, copy] : patch.copies_) {
    model_.origins.noteCopy(*original, *copy);
    if (isInBodyOf(*original, root)) model_.origins.noteSuccessor(root, *copy);
  }
  for (const auto& [use, to] : patch.rewirings_) {
    const Value* from = use.node->input(use.index);
    if (from != nullptr && from->producer != nullptr) candidates.push_back(from->producer);
    model_.origins.noteRewiring(use);
    use.node->setInput(use.index, to);
    markStale(*use.node);
  }
  for (const auto& [from, to] : patch.replacements_) {
    model_.origins.noteReplacement(*from, *to);
    inherit(*to, *from);
    Node* heir = to->producer;
    if (heir != nullptr && !heir->isAttached() && heir->name.empty() && from->producer != nullptr) {
      heir->name = from->producer->name;
      if (heir->extras.empty() && from->producer->function == nullptr) heir->extras = from->producer->extras;
    }
    for (const Use& use : from->uses()) markStale(*use.node);
    replaceAllUses(*from, *to);
    if (from->producer != nullptr) candidates.push_back(from->producer);
  }
  const std::string stem = root.output() != nullptr ? root.output()->name : "shape";
  for (Node* node : added) {
    for (Value* output : node->outputs) {
      if (output != nullptr && output->name.empty()) output->name = stem.substr(0, 64) + "_" + node->type;
    }
    if (node->domain != kOnnx) model_.opsets.try_emplace(node->domain, 1);
    if (exactNodes_ && exactNodes_->contains(&root)) exactNodes_->insert(node);
    node->position = root.position;
    root.graph->add(*node);
    markStale(*node);
  }
  eraseDead(std::move(candidates));
  worklist.insert(worklist.end(), added.rbegin(), added.rend());
}

void Rewriter::markStale(const Node& node) {
  if (node.id >= stale_.size()) stale_.resize(2 * model_.nodeCount());
  stale_[node.id] = true;
}

void Rewriter::refresh(Node& node) {
  if (node.op == Op::Return || node.id >= stale_.size() || !stale_[node.id]) return;
  stale_[node.id] = false;
  if (!inference_.update(node)) return;
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    for (const Use& use : output->uses()) markStale(*use.node);
  }
}

}  // namespace onnxslim
