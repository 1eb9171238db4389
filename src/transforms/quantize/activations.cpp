#include "transforms/quantize/activations.hpp"

#include <algorithm>
#include <set>

#include "ir/node_builder.hpp"
#include "observe/observer.hpp"
#include "tensor/spill.hpp"
#include "transforms/quantize/self_sampling.hpp"

namespace onnxslim::quantize {
namespace {

constexpr int64_t kMostRows = 4096;

/// The value whose last axis the reader multiplies by a weight of two dims, if there is one that is computed.
const Value* multiplicandOf(const Weight& weight, const Reader& reader) {
  if (reader.kind != Reader::Kind::Product || weight.constant->constant->rank() != 2) return nullptr;
  const Value* data = reader.node->input(0);
  return data->constant || reader.node->intAttribute("transA", 0) != 0 ? nullptr : data;
}

bool liesOnlyInBranches(const Graph& graph) {
  return graph.owner == nullptr || (graph.owner->op == Op::If && liesOnlyInBranches(*graph.parent()));
}

void appendFloatOutput(Graph& graph, Value& value, const std::string& name) {
  Values outputs = graph.outputs();
  outputs.push_back(&value);
  graph.sink->setInputs(std::move(outputs));
  graph.outputPorts.push_back({name, {Fact::Kind::Tensor, DataType::Float}});
}

/// Makes the value, as a float32 matrix, an output of the model. It has no rows in a run that does not reach it.
void exposeRows(Model& model, Value& data, int64_t depth, const std::string& name) {
  NodeBuilder builder = NodeBuilder::after(model, data);
  Value* rows = builder.add(Op::Reshape, {&data, &model.sharedConstant(Tensor::list({-1, depth}))}, {}, name);
  if (data.type() != DataType::Float) rows = &builder.addCast(*rows, DataType::Float, name);
  Value& noRows = model.sharedConstant(Tensor::ofNumbers(DataType::Float, {0, depth}, {}));
  while (Node* owner = rows->graph->owner) {
    for (Graph* branch : owner->subgraphs()) appendFloatOutput(*branch, branch == rows->graph ? *rows : noRows, name);
    rows = &model.addOutput(*owner, name);
  }
  appendFloatOutput(*model.graph, *rows, name);
}

/// Collects the rows of one value.
class Track {
 public:
  explicit Track(int64_t depth) : depth_(depth), spill_(kMostRows * rowBytes()) {}

  /// Of more rows than fit, it takes an even spread.
  void add(const Tensor& matrix) {
    const int64_t offered = matrix.dims().at(0);
    const int64_t taken = std::min(offered, kMostRows - rows_);
    Bytes bytes(taken * rowBytes());
    for (int64_t row = 0; row < taken; ++row)
      matrix.source()->read(row * offered / taken * rowBytes(), std::span(bytes).subspan(row * rowBytes(), rowBytes()));
    spill_.write(rows_ * rowBytes(), bytes);
    rows_ += taken;
  }

  int64_t rows() const { return rows_; }
  Tensor finish() && { return {DataType::Float, {rows_, depth_}, std::move(spill_).finish()}; }

 private:
  uint64_t rowBytes() const { return static_cast<uint64_t>(depth_) * sizeof(float); }

  int64_t depth_;
  Spill spill_;
  int64_t rows_ = 0;
};

class Recorder {
 public:
  Recorder(Model& model, const std::vector<Weight>& weights, const CheckPlan& plan)
      : model_(model), plan_(plan), observer_(*probed(weights), plan.watch, Memory::Unlimited) {}

  Activations record() && {
    const GivenInputs given = readGivenInputs(plan_.options.inputs, model_.graph->inputPorts);
    if (!given.empty() || !runOnOwnText()) runOnOtherInputs(given);
    for (auto& [id, track] : tracks_) {
      if (track.rows() > 0) activations_.rows.emplace(id, std::move(track).finish());
    }
    return std::move(activations_);
  }

 private:
  std::unique_ptr<Model> probed(const std::vector<Weight>& weights) {
    ModelClone clone = model_.clone();
    std::map<uint32_t, int64_t> depths;
    for (const Weight& weight : weights) {
      for (const Reader& reader : weight.readers) {
        const Value* data = multiplicandOf(weight, reader);
        if (data != nullptr && liesOnlyInBranches(*data->graph)) depths[data->id] = weight.depth();
      }
    }
    for (const auto& [id, depth] : depths) {
      outputs_.push_back("calibration rows " + std::to_string(id));
      exposeRows(*clone.model, clone.model->value(clone.toClone.values[id]), depth, outputs_.back());
      tracks_.emplace(id, Track(depth));
    }
    return std::move(clone.model);
  }

  int64_t mostRows() const {
    int64_t most = 0;
    for (const auto& [id, track] : tracks_) most = std::max(most, track.rows());
    return most;
  }

  /// Gives the model's output of this index.
  std::vector<Tensor> runAndRecord(const InputSet& inputs, size_t output, const std::vector<Feedback>& feedback) {
    plan_.watch.beginStep("running it, " + std::to_string(mostRows()) + " of " + std::to_string(kMostRows) + " rows");
    std::vector<std::string> names = outputs_;
    names.push_back(model_.graph->outputPorts.at(output).name);
    Outputs outputs = observer_.session().run(inputs, names, feedback);
    auto rows = outputs.begin();
    for (auto& [id, track] : tracks_) track.add((rows++)->at(0));
    return std::move(outputs.back());
  }

  bool runOnOwnText() {
    const std::optional<DecoderPorts> ports = decoderPortsOf(*model_.graph);
    if (!ports) return false;
    const DecoderStep step = [&](const InputSet& inputs, const std::vector<Feedback>& feedback) {
      return runAndRecord(inputs, ports->logits, feedback).at(0);
    };
    try {
      activations_.example = sampleText(*model_.graph, *ports, step, tracks_.empty() ? 1 : kMostRows);
    } catch (const RuntimeFailure&) {
      return false;  // it only looks like a decoder
    }
    activations_.source = "text that the model wrote itself";
    return true;
  }

  void runOnOtherInputs(const GivenInputs& given) {
    constexpr int kMostSets = 32;
    const Runner run = [&](const InputSet& inputs) { return Outputs{runAndRecord(inputs, 0, {})}; };
    const auto isEnough = [&] { return tracks_.empty() || mostRows() == kMostRows; };
    activations_.example = runOnFreshSets(model_, given, run, kMostSets, isEnough);
    activations_.source = given.empty() ? "generated inputs" : "the given inputs";
  }

  Model& model_;
  const CheckPlan& plan_;
  /// In the same order.
  std::map<uint32_t, Track> tracks_;
  std::vector<std::string> outputs_;
  Observer observer_;
  Activations activations_;
};

}  // namespace

std::vector<uint32_t> Activations::inputsOf(const Weight& weight) const {
  std::set<uint32_t> ids;
  for (const Reader& reader : weight.readers) {
    const Value* data = multiplicandOf(weight, reader);
    if (data != nullptr && rows.contains(data->id)) ids.insert(data->id);
  }
  return {ids.begin(), ids.end()};
}

Activations recordActivations(Model& model, const std::vector<Weight>& weights, const CheckPlan& plan) {
  plan.watch.beginTask("calibrating");
  if (model.graph->outputs().empty()) throw RuntimeFailure("it has no outputs");
  plan.watch.beginStep("loading the model");
  return Recorder(model, weights, plan).record();
}

}  // namespace onnxslim::quantize
