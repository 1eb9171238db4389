#include "cost/schedule.hpp"

#include <algorithm>

#include "cost/quantized.hpp"
#include "infer/operands.hpp"

namespace onnxslim::cost {
namespace {

bool picksElements(Op op) {
  return op == Op::Slice || op == Op::Gather || op == Op::GatherElements || op == Op::GatherND;
}

bool readsOnlyShape(const Node& node, size_t input) {
  return node.op == Op::Shape || node.op == Op::Size || node.op == Op::RandomNormalLike ||
         node.op == Op::RandomUniformLike || (node.op == Op::CastLike && input == 1);
}

class Scheduler {
 public:
  explicit Scheduler(Sizes& sizes) : sizes_(sizes) {}

  Schedule run(const Graph& graph) {
    for (const Value* input : graph.inputs) schedule_.buffers[bufferOf(*input)].kind = Buffer::Kind::ModelInput;
    addGraph(graph, {"", Tally(1)});
    for (const Value* output : graph.outputs()) {
      if (output != nullptr) schedule_.outputs.push_back(keep(*output));
    }
    return std::move(schedule_);
  }

 private:
  struct Place {
    std::string scope;
    Tally runs;

    Place within(const Node& node, const Tally& times = Tally(1)) const {
      return {(scope.empty() ? "" : scope + " > ") + (node.name.empty() ? node.type : node.name), runs * times};
    }
  };

  size_t now() const { return schedule_.steps.size(); }

  size_t bufferOf(const Value& value) {
    const auto [entry, isNew] = buffers_.try_emplace(&value, schedule_.buffers.size());
    if (isNew) {
      const bool isWeight = value.constant || (value.producer != nullptr && quantizesWeight(*value.producer));
      const Value* stored = storedFormOf(value);
      schedule_.buffers.push_back({isWeight ? Buffer::Kind::Weight : Buffer::Kind::Activation,
                                   sizes_.bytesOf(stored != nullptr ? *stored : value), now(), now()});
    }
    return entry->second;
  }

  size_t touch(const Value& value) {
    const size_t buffer = bufferOf(value);
    schedule_.buffers[buffer].last = now();
    return buffer;
  }

  size_t keep(const Value& value) {
    const size_t buffer = touch(value);
    schedule_.buffers[buffer].leaves = true;
    return buffer;
  }

  void share(const Values& views, const Values& sources) {
    for (size_t i = 0; i < std::min(views.size(), sources.size()); ++i) {
      if (views[i] == nullptr || sources[i] == nullptr) continue;
      const size_t buffer = bufferOf(*sources[i]);
      buffers_[views[i]] = buffer;
    }
  }

  void addGraph(const Graph& graph, const Place& place) {
    for (const Node* node : graph.nodes()) {
      if (node->op == Op::Call && node->expansion != nullptr) {
        share(node->expansion->inputs, node->inputs());
        addGraph(*node->expansion, place.within(*node));
        share(node->outputs, node->expansion->outputs());
      } else if (const Graph* branch = countedBranch(*node)) {
        addIf(*node, *branch, place);
      } else if ((node->op == Op::Loop || node->op == Op::Scan) && node->subgraph("body") != nullptr) {
        addLoop(*node, *node->subgraph("body"), place);
      } else if (quantizesWeight(*node)) {
        schedule_.steps.push_back({node, place.scope, place.runs, region_, Work()});
      } else if (handsOnIntegers(*node) && feedsOnlyIntegerOperators(*node)) {
        addStep(*node, place, Work());
      } else {
        addStep(*node, place, workOf({*node, sizes_}));
      }
    }
  }

  void addIf(const Node& node, const Graph& branch, const Place& place) {
    if (!sizes_.scalarOf(node.input(0)).isConstant()) {
      const char* name = &branch == node.subgraph("then_branch") ? "then" : "else";
      schedule_.notes.push_back(node.label() + " counts as its costlier branch, '" + name + "'.");
    }
    addStep(node, place, Work());
    addGraph(branch, place.within(node));
    share(node.outputs, branch.outputs());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.output(i) != nullptr && branch.sink->input(i) != nullptr)
        sizes_.follow(*node.output(i), *branch.sink->input(i));
    }
  }

  void addLoop(const Node& node, const Graph& body, const Place& place) {
    const Dim trips = tripsOf(node);
    Tally times(trips.isKnown() ? trips : 1);
    if (!trips.isKnown()) {
      times.markPartial();
      schedule_.notes.push_back(node.label() + " counts as one trip: how many it makes depends on the data.");
    }
    if (trips != 0) {
      ++region_;
      for (const Value* input : body.inputs) {
        Buffer& buffer = schedule_.buffers[bufferOf(*input)];
        if (!buffer.bytes.isKnown() && node.op == Op::Loop && input == body.inputs[0]) buffer.bytes = 8;
        if (!buffer.bytes.isKnown() && input->type() == DataType::Bool) buffer.bytes = 1;
      }
      addGraph(body, place.within(node, times));
      ++region_;
      for (const Values& values : {body.outputs(), node.captures()}) {
        for (const Value* value : values) {
          if (value != nullptr && (value->constant || buffers_.contains(value))) keep(*value);
        }
      }
    }
    addStep(node, place, Work());
  }

  void addStep(const Node& node, const Place& place, std::optional<Work> work) {
    Step step{&node, place.scope, place.runs, region_, std::move(work)};
    const bool isWrittenAlready = isQuantize(node.op) && node.input(0) != nullptr && node.output() != nullptr &&
                                  storedFormOf(*node.input(0)) == node.output();
    const bool views = isView(node) || handsOnIntegers(node) || isWrittenAlready;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) == nullptr) continue;
      const size_t buffer = bufferOf(*node.input(i));
      if ((views && i == 0) || readsOnlyShape(node, i)) continue;
      touch(*node.input(i));
      if (std::ranges::find(step.reads, buffer, &Read::buffer) != step.reads.end()) continue;
      step.reads.push_back({buffer, bytesRead(node, i, schedule_.buffers[buffer]), i});
    }
    if (views) share({node.output()}, node.inputs());
    for (size_t i = views ? 1 : 0; i < node.outputs.size() && node.op != Op::If; ++i) {
      const Value* output = node.output(i);
      if (output != nullptr && (i == 0 || !output->uses().empty())) step.writes.push_back(bufferOf(*output));
    }
    schedule_.steps.push_back(std::move(step));
  }

  /// Weights and the model's inputs count in full wherever they are read.
  Dim bytesRead(const Node& node, size_t input, const Buffer& buffer) {
    if (input > 0 || !picksElements(node.op) || buffer.kind != Buffer::Kind::Activation || node.output() == nullptr) {
      return buffer.bytes;
    }
    const Dim picked = sizes_.bytesOf(*node.output());
    return picked.isConstant() && buffer.bytes.isConstant() ? std::min(picked.offset(), buffer.bytes.offset()) : picked;
  }

  Dim tripsOf(const Node& node) {
    if (node.op == Op::Scan) {
      const Ints axes = node.intsAttribute("scan_input_axes", {});
      return Operands{node, sizes_}.dim(node.inputs().size() - 1, axes.empty() ? 0 : axes.back());
    }
    if (sizes_.scalarOf(node.input(1)) == 0) return 0;
    Dim limit = sizes_.scalarOf(node.input(0));
    if (!limit.isConstant()) return limit;
    return limit.offset() >= kSliceEnd ? Dim::unknown() : std::max<int64_t>(limit.offset(), 0);  // "no limit"
  }

  const Graph* countedBranch(const Node& node) {
    if (node.op != Op::If) return nullptr;
    const Graph* yes = node.subgraph("then_branch");
    const Graph* no = node.subgraph("else_branch");
    if (yes == nullptr || no == nullptr) return nullptr;
    if (const auto taken = sizes_.scalarOf(node.input(0)).constant()) return *taken != 0 ? yes : no;
    return effortOf(*no) > effortOf(*yes) ? no : yes;
  }

  /// MACs, then the other operations, then nodes.
  using Effort = std::array<double, 3>;

  Effort effortOf(const Graph& graph) {
    if (const auto known = efforts_.find(&graph); known != efforts_.end()) return known->second;
    Effort sum{0, 0, static_cast<double>(graph.nodes().size())};
    for (const Node* node : graph.nodes()) {
      const Work work = workOf({*node, sizes_}).value_or(Work());
      sum[0] += Tally(work.mac).typical();
      sum[1] += Tally(work.alu + work.expLog + work.div + work.trig + work.sqrt).typical();
      const bool loops = node->op == Op::Loop || node->op == Op::Scan;
      const Graph* inner = loops ? node->subgraph("body") : node->op == Op::If ? countedBranch(*node) : node->expansion;
      if (inner == nullptr) continue;
      const Dim trips = loops ? tripsOf(*node) : 1;
      const Effort effort = effortOf(*inner);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += effort[i] * (trips.isKnown() ? Tally(trips).typical() : 1);
    }
    return efforts_[&graph] = sum;
  }

  Sizes& sizes_;
  Schedule schedule_;
  std::unordered_map<const Value*, size_t> buffers_;
  std::unordered_map<const Graph*, Effort> efforts_;
  size_t region_ = 0;
};

}  // namespace

bool isView(const Node& node) {
  return (onlyReshapes(node.op) || node.op == Op::Identity || node.op == Op::Dropout) && node.input(0) != nullptr;
}

Schedule scheduleOf(const Model& model, Sizes& sizes) { return Scheduler(sizes).run(*model.graph); }

}  // namespace onnxslim::cost
