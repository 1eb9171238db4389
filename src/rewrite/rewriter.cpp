#include "rewrite/rewriter.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "rewrite/dead_code.hpp"
#include "rewrite/fragile_nodes.hpp"
#include "rewrite/runtime_faults.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

constexpr const char* kMisreadCasts = "ONNX Runtime would drop one of two Cast nodes that then meet";

/// A new value that stands for an old one is that one to a reader of the file, and has all its facts.
void inherit(Value& heir, const Value& old) {
  if (heir.name.empty()) heir.name = old.name;
  if (heir.producer == nullptr || heir.producer->isAttached()) return;
  if (old.producedBy(Op::Foreign) == nullptr) heir.annotation = old.annotation;
  heir.declaredType = old.declaredType;
  if (old.fact.shape) heir.fact = old.fact;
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
  fragile_.reset();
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
  Patch patch(model_, inference_, settings_, node);
  Verdict verdict = rule.apply(node, patch);
  std::optional<Ledger::Miss> miss;
  if ((verdict.rewrites || verdict.lacking) && rule.changesRounding && isFragile(node)) {
    miss = {&node, "a later quantization, or the phase of a spectrum, would magnify the change in rounding"};
  } else if (verdict.rewrites) {
    miss = findObjection(patch);
  } else if (!verdict.reason.empty()) {
    miss = {&node, std::move(verdict.reason), verdict.lacking};
  }
  if (miss) ledger_.misses.insert_or_assign({node.id, rule.name}, std::move(*miss));
  if (miss || !verdict.rewrites || (gate_ && !gate_(rule, node))) return false;
  commit(patch, worklist);
  ++commits_;
  ++ledger_.rewrites[rule.name];
  return true;
}

std::optional<Ledger::Miss> Rewriter::findObjection(const Patch& patch) {
  const Node& root = patch.root_;
  for (const auto& [from, to] : patch.replacements_) {
    if (from->pinned) return Ledger::Miss{&root, "something refers to " + quote(from->name) + " by name"};
    if (joinsMisreadCasts(*from, *to)) return Ledger::Miss{&root, kMisreadCasts};
    if (joinsQuantizePairs(*from, *to))
      return Ledger::Miss{&root, "ONNX Runtime would merge two Quantize/Dequantize pairs that then meet"};
  }
  const auto unread = patch.swallowed_.empty() ? std::unordered_set<const Node*>() : patch.unreadNodes();
  for (const Node* node : patch.swallowed_) {
    if (node->graph != root.graph) return Ledger::Miss{&root, node->label() + " lies in an outer graph"};
    if (!unread.contains(node))
      return Ledger::Miss{&root, "the result of " + node->label() + " is also needed elsewhere"};
  }
  for (const Node* node : patch.nodes_) {
    if (node->version == 0) return Ledger::Miss{&root, Verdict::lacks(node->op).reason, node->op};
    if (isMisreadCast(*node)) return Ledger::Miss{&root, kMisreadCasts};
  }
  return std::nullopt;
}

bool Rewriter::isFragile(const Node& node) {
  if (!fragile_) fragile_ = fragileNodes(*model_.graph, !settings_.microsoftOps);
  return node.graph->owner != nullptr ? isFragile(*node.graph->owner) : fragile_->contains(&node);
}

void Rewriter::commit(Patch& patch, std::vector<Node*>& worklist) {
  Node& root = patch.root_;
  std::vector<Node*> added = patch.hoisted_ != nullptr ? patch.hoisted_->sort() : std::vector<Node*>();
  added.insert(added.end(), patch.nodes_.begin(), patch.nodes_.end());
  std::vector<Node*> candidates = added;
  for (const auto& [original, copy] : patch.copies_) model_.origins.noteCopy(*original, *copy);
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
    if (node->domain == kMicrosoft) model_.opsets.try_emplace(node->domain, 1);
    if (fragile_ && fragile_->contains(&root)) fragile_->insert(node);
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
