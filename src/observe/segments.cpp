#include "observe/segments.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walks.hpp"

namespace onnxslim {
namespace {

using ValueSet = std::unordered_set<const Value*>;

/// Only a tensor can be handed to the next segment. After an unknown operator, the kind is unknown too.
bool canCross(const Value* value) {
  return value == nullptr || value->fact.isTensor() || value->fact.kind == Fact::Kind::Unknown;
}

class SegmentCutter {
 public:
  SegmentCutter(Model& model, const Values& wanted, uint64_t mostBytes)
      : wanted_(wanted.begin(), wanted.end()), mostBytes_(mostBytes) {
    open();
    cut(*model.graph);
    for (Value* value : wanted) {
      if (value->producer == nullptr || weightBytes_.contains(value))
        segments_.front().results.push_back({value, value});
    }
  }

  std::vector<Segment> finish() && {
    for (Segment& segment : std::views::reverse(segments_)) connect(segment);
    std::erase_if(segments_, [](const Segment& segment) { return segment.results.empty(); });
    return std::move(segments_);
  }

 private:
  /// The runtime may keep the results of many nodes until a run ends, and it keeps all that are wanted.
  static constexpr int kMostNodes = 256;
  static constexpr int kNodesForWanted = 40;

  void open() {
    segments_.push_back({.conditions = conditions_});
    bytes_ = 0;
    load_ = 0;
  }

  bool isWeight(const Value* value) const { return value->constant || weightBytes_.contains(value); }

  uint64_t bytesReadBy(const Node& node) const {
    const Values reads = readsOf(node);
    uint64_t bytes = 0;
    for (const Value* read : ValueSet(reads.begin(), reads.end())) {
      if (read->constant)
        bytes += std::max<uint64_t>(read->constant->byteSize(), read->constant->count() * sizeof(float));
      if (const auto found = weightBytes_.find(read); found != weightBytes_.end()) bytes += found->second;
    }
    return bytes;
  }

  bool computesWeight(const Node& node) const {
    const auto isOmittedOrWeight = [&](const Value* input) { return input == nullptr || isWeight(input); };
    return node.subgraphs().empty() && isDeterministic(node) && std::ranges::all_of(node.inputs(), isOmittedOrWeight);
  }

  bool isWorthEntering(const Node& node) const {
    if (node.op != Op::If || isWeight(node.input(0)) || !std::ranges::all_of(node.outputs, canCross)) return false;
    const auto isLongOrWatched = [&](Graph* branch) {
      return nodesBelow(*branch).size() > kMostNodes || std::ranges::any_of(wanted_, [&](const Value* value) {
               return value->graph != nullptr && value->graph->isWithin(*branch);
             });
    };
    return bytesReadBy(node) > mostBytes_ || std::ranges::any_of(node.subgraphs(), isLongOrWatched);
  }

  void enter(const Node& node) {
    for (const bool holds : {true, false}) {
      Graph& branch = *node.subgraph(holds ? "then_branch" : "else_branch");
      conditions_.push_back({node.input(0), holds});
      open();
      cut(branch);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i] != nullptr) segments_.back().results.push_back({branch.outputs().at(i), node.outputs[i]});
      }
      conditions_.pop_back();
    }
    open();
  }

  void cut(Graph& graph) {
    std::unordered_set<const Node*> sequenceReaders;  // that are still to come
    for (Node* node : graph.sort()) {
      const uint64_t bytes = bytesReadBy(*node);
      if (computesWeight(*node)) {
        for (const Value* output : node->outputs) weightBytes_[output] = bytes;
        continue;
      }
      if (sequenceReaders.empty() && isWorthEntering(*node)) {
        enter(*node);
        continue;
      }
      const bool isFull = load_ >= kMostNodes || (bytes > mostBytes_ / 64 && bytes_ + bytes > mostBytes_);
      if (sequenceReaders.empty() && isFull) open();
      sequenceReaders.erase(node);
      segments_.back().nodes.push_back(node);
      bytes_ += bytes;
      ++load_;
      for (const Value* output : node->outputs) {
        if (wanted_.contains(output)) load_ += kNodesForWanted;
        if (!canCross(output)) addReaders(*output, sequenceReaders);
      }
    }
  }

  static void addReaders(const Value& value, std::unordered_set<const Node*>& readers) {
    for (const Use& use : value.uses()) {
      const Node* reader = use.node;
      while (reader->graph != value.graph) reader = reader->graph->owner;
      if (reader->op != Op::Return) readers.insert(reader);
    }
  }

  bool isNeededLater(const Value* value) const { return wanted_.contains(value) || readLater_.contains(value); }

  /// Drops what nothing needs, and notes what crosses its ends. The later segments must have been connected.
  void connect(Segment& segment) {
    std::erase_if(segment.results, [&](const Segment::Result& result) { return !isNeededLater(result.to); });
    for (const Node* node : segment.nodes) {
      for (Value* output : node->outputs) {
        if (output != nullptr && isNeededLater(output)) segment.results.push_back({output, output});
      }
    }
    if (segment.results.empty()) return;
    ValueSet needed;
    for (const Segment::Result& result : segment.results) needed.insert(result.from);
    const auto isNeeded = [&](const Value* value) { return needed.contains(value); };
    std::vector<Node*> kept;
    for (Node* node : std::views::reverse(segment.nodes)) {
      if (std::ranges::none_of(node->outputs, isNeeded)) continue;
      kept.push_back(node);
      for (const Value* output : node->outputs) needed.erase(output);
      for (const Value* read : readsOf(*node)) needed.insert(read);
    }
    segment.nodes.clear();
    ValueSet computed;
    for (Node* node : std::views::reverse(kept)) append(*node, segment.nodes, computed);
    for (const auto& [from, to] : segment.results) {
      if (weightBytes_.contains(from) && !computed.contains(from)) append(*from->producer, segment.nodes, computed);
      if (wanted_.contains(to) && completed_.insert(to).second) segment.completed.push_back(to);
      if (!readLater_.contains(to)) segment.expired.push_back(to);
    }
    for (const Segment::Condition& condition : segment.conditions) needed.insert(condition.flag);
    for (const Value* value : needed) {
      if (!isWeight(value) && readLater_.insert(value).second) segment.expired.push_back(value);
    }
  }

  /// Puts the nodes that compute its weights before it.
  void append(Node& node, std::vector<Node*>& nodes, ValueSet& computed) const {
    for (const Value* read : readsOf(node)) {
      if (weightBytes_.contains(read) && !computed.contains(read)) append(*read->producer, nodes, computed);
    }
    nodes.push_back(&node);
    computed.insert(node.outputs.begin(), node.outputs.end());
  }

  ValueSet wanted_;
  uint64_t mostBytes_;
  std::vector<Segment> segments_;
  /// Of each value that is computed from constants alone.
  std::unordered_map<const Value*, uint64_t> weightBytes_;
  /// These three are of the segment that is being filled.
  std::vector<Segment::Condition> conditions_;
  uint64_t bytes_ = 0;
  int load_ = 0;
  ValueSet readLater_;
  ValueSet completed_;
};

}  // namespace

std::vector<Segment> cutIntoSegments(Model& model, const Values& wanted, uint64_t mostBytes) {
  return SegmentCutter(model, wanted, mostBytes).finish();
}

}  // namespace onnxslim
