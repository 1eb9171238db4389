#include <algorithm>
#include <bit>
#include <unordered_map>

#include "cleanup/cleanup.hpp"

namespace onnxslim {
namespace {

bool sameBits(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

/// Compares two nodes, and with them their subgraphs, whose own values pair up by position.
class Comparison {
 public:
  bool sameNodes(const Node& a, const Node& b) {
    if (a.op != b.op || a.type != b.type || a.domain != b.domain || a.function != b.function ||
        a.outputs.size() != b.outputs.size() || a.attributes.size() != b.attributes.size()) {
      return false;
    }
    const auto same = [&](const Value* x, const Value* y) { return sameValues(x, y); };
    const bool swapped = commutes(a.op) && same(a.input(0), b.input(1)) && same(a.input(1), b.input(0));
    if (!swapped && !std::ranges::equal(a.inputs(), b.inputs(), same)) return false;
    for (const Attribute& attribute : a.attributes) {
      const Attribute* other = b.findAttribute(attribute.name);
      if (other == nullptr || !sameContents(attribute, *other)) return false;
    }
    return pair(a.outputs, b.outputs);
  }

 private:
  bool sameValues(const Value* a, const Value* b) const {
    const auto twin = twins_.find(a);
    return (twin != twins_.end() ? twin->second : a) == b;
  }

  bool pair(const Values& a, const Values& b) {
    return std::ranges::equal(a, b, [&](const Value* x, const Value* y) {
      if (x != nullptr) twins_[x] = y;
      return (x == nullptr) == (y == nullptr);
    });
  }

  bool sameGraphs(Graph& a, Graph& b) {
    return a.opaqueValues.empty() && b.opaqueValues.empty() && pair(a.inputs, b.inputs) &&
           std::ranges::equal(a.sort(), b.sort(), [&](const Node* x, const Node* y) { return sameNodes(*x, *y); }) &&
           sameNodes(*a.sink, *b.sink);
  }

  bool sameContents(const Attribute& a, const Attribute& b) {
    if (a.content.index() != b.content.index()) return false;
    return std::visit(
        [&]<typename T>(const T& left) {
          const T& right = std::get<T>(b.content);
          if constexpr (std::is_same_v<T, float>) {
            return sameBits(left, right);
          } else if constexpr (std::is_same_v<T, Attribute::Floats>) {
            return std::ranges::equal(left, right, sameBits);
          } else if constexpr (std::is_same_v<T, Tensor>) {
            return identical(left, right);
          } else if constexpr (std::is_same_v<T, Graph*>) {
            return sameGraphs(*left, *right);
          } else if constexpr (std::is_same_v<T, std::monostate> || std::is_same_v<T, AttributeReference>) {
            return a.extras == b.extras && std::is_same_v<T, std::monostate>;
          } else {
            return left == right;
          }
        },
        a.content);
  }

  std::unordered_map<const Value*, const Value*> twins_;
};

uint64_t hashOfOperation(const Node& node);

/// Covers every kind of content, or nodes that differ only there would all be compared with each other.
struct ContentHash {
  uint64_t operator()(std::monostate /*unused*/) const { return 0; }
  uint64_t operator()(const AttributeReference& /*unused*/) const { return 0; }
  uint64_t operator()(int64_t number) const { return static_cast<uint64_t>(number); }
  uint64_t operator()(float number) const { return std::bit_cast<uint32_t>(number); }
  uint64_t operator()(const std::string& text) const { return std::hash<std::string>()(text); }
  uint64_t operator()(const Tensor& tensor) const { return contentHash(tensor); }
  uint64_t operator()(const Node* node) const { return hashOfOperation(*node); }
  uint64_t operator()(Graph* graph) const { return (*this)(graph->sort()); }

  template <typename Item>
  uint64_t operator()(const std::vector<Item>& list) const {
    uint64_t hash = list.size();
    for (const Item& item : list) hash = mixHash(hash, (*this)(item));
    return hash;
  }
};

/// Of what a node does, whatever it reads.
uint64_t hashOfOperation(const Node& node) {
  const ContentHash hashOfContent;
  uint64_t hash = hashOfContent(node.type);
  for (const Attribute& attribute : node.attributes)
    hash += mixHash(hashOfContent(attribute.name), std::visit(hashOfContent, attribute.content));
  return hash;
}

uint64_t hashOf(const Node& node) {
  uint64_t hash = hashOfOperation(node);
  const auto idOf = [](const Value* value) { return value != nullptr ? value->id + uint64_t{1} : 0; };
  for (const Value* input : node.inputs())
    hash = commutes(node.op) ? hash + mixHash(0, idOf(input)) : mixHash(hash, idOf(input));
  for (const Value* captured : node.captures()) hash += mixHash(1, idOf(captured));
  return hash;
}

bool mayMerge(const Node& node) {
  // Quantized runtimes want one Quantize or Dequantize for each reader.
  if (!isDeterministic(node) || isQuantize(node.op) || isDequantize(node.op)) return false;
  return node.op != Op::Identity || !node.output()->isGraphOutput();
}

bool canStandFor(const Node& other, const Node& node) {
  return other.op == node.op && node.graph->isWithin(*other.graph) && Comparison().sameNodes(node, other);
}

/// Equal nodes read the same values, so a short list of uses holds them all. That spares a lookup in a large table.
const Value* inputWithFewUses(const Node& node) {
  constexpr size_t kFew = 8;
  const auto found = std::ranges::find_if(node.inputs(), [](const Value* input) {
    return input != nullptr && !input->constant && input->uses().size() <= kFew;
  });
  return found != node.inputs().end() ? *found : nullptr;
}

class Merger {
 public:
  Verdict operator()(Node& node, Patch& patch) const {
    if (!mayMerge(node)) return Verdict::noMatch();
    const Value* input = inputWithFewUses(node);
    const Node* twin = input != nullptr ? twinAmong(input->uses(), node) : twinSeenBefore(node);
    if (twin == nullptr) return Verdict::noMatch();
    patch.replace(node, *twin);
    return Verdict::rewrite();
  }

 private:
  static const Node* twinAmong(const std::vector<Use>& uses, const Node& node) {
    for (const Use& use : uses) {
      const Node& other = *use.node;
      const bool isEarlier =
          other.graph != node.graph || std::pair(other.position, other.id) < std::pair(node.position, node.id);
      if (isEarlier && canStandFor(other, node) && mayMerge(other)) return &other;
    }
    return nullptr;
  }

  const Node* twinSeenBefore(const Node& node) const {
    // The key holds the scope, so that equal nodes in unrelated subgraphs are never compared.
    const auto keyIn = [hash = hashOf(node)](const Graph& graph) {
      return mixHash(hash, graph.owner != nullptr ? graph.owner->id + uint64_t{1} : 0);
    };
    for (const Graph* graph = node.graph; graph != nullptr; graph = graph->parent()) {
      if (const Node* twin = twinUnder(keyIn(*graph), node)) return twin;
    }
    seen_->emplace(keyIn(*node.graph), &node);
    return nullptr;
  }

  const Node* twinUnder(uint64_t key, const Node& node) const {
    for (auto [entry, end] = seen_->equal_range(key); entry != end;) {
      const Node& other = *entry->second;
      if (!other.isAttached() || &other == &node) {
        entry = seen_->erase(entry);
      } else if (canStandFor(other, node)) {
        return &other;
      } else {
        ++entry;
      }
    }
    return nullptr;
  }

  using Table = std::unordered_multimap<uint64_t, const Node*>;
  /// Entries may be outdated, so each is compared in full before it is used.
  std::shared_ptr<Table> seen_ = std::make_shared<Table>();
};

}  // namespace

Rule mergeCommonSubexpressions() { return {"merge-common-subexpression", {}, Merger(), Rule::Group::Subexpressions}; }

}  // namespace onnxslim
