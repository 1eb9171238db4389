#include <algorithm>
#include <limits>

#include "ir/roles.hpp"
#include "observe/graph_probes.hpp"
#include "transforms/precision/ranges.hpp"
#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {
namespace {

using Subject = Ranges::Subject;
using Keys = std::vector<Ranges::Key>;

/// Records the largest magnitudes of one graph's values.
class PeakProbes {
 public:
  /// Appends to `keys` what each reading stands for.
  PeakProbes(Model& model, GraphProbes& probes, Keys& keys) : model_(model), probes_(probes), keys_(keys) {}

  void measureInputs(const Graph& graph) {
    for (Value* input : graph.inputs) measure(input);
  }

  void measureNode(const Node& node) {
    for (Value* output : node.outputs) measure(output);
    if (inputWith(node.op, Role::Addend)) measureAttention(node);
    if (const auto scores = softmaxInputOf(node)) measurePositiveScores(node, node.input(*scores));
  }

 private:
  Value* add(Op op, Values inputs, Attributes attributes = {}) {
    return probes_.add(op, std::move(inputs), std::move(attributes));
  }

  Value* number(double value) { return &model_.sharedConstant(Tensor::scalar(DataType::Float, value)); }

  void record(Ranges::Key key, Value* x) {
    Value* sizes = add(Op::Abs, {probes_.flatten(x)});
    if (model_.opset() >= 9) {  // fp16 has infinities and NaN too
      Value* isFinite = add(Op::Less, {sizes, number(std::numeric_limits<double>::infinity())});
      sizes = add(Op::Where, {isFinite, sizes, number(0)});
    }
    probes_.record(add(Op::ReduceMax, {sizes}));
    keys_.push_back(key);
  }

  void measure(Value* value) {
    if (value == nullptr || value->type() != DataType::Float || value->uses().empty()) return;
    record({Subject::Value, value->id}, value);
  }

  void measurePositiveScores(const Node& node, Value* scores) {
    if (scores != nullptr && scores->type() == DataType::Float)
      record({Subject::PositiveScores, node.id}, add(Op::Relu, {scores}));
  }

  /// The lengths of a query and a key bound their product.
  void measureAttention(const Node& node) {
    const auto size = headSizeOf(node);
    if (!size || node.input(0) == nullptr || node.input(0)->type() != DataType::Float) return;
    const auto measureHeads = [&](Subject subject, Value* x) {
      if (x != nullptr)
        record({subject, node.id}, build::reduce(probes_, Op::ReduceL2, build::reshape(probes_, x, {-1, *size}), {1}));
    };
    Value* query = node.input(0);
    Value* key = node.input(1) != nullptr ? node.input(1) : query;
    if (node.op == Op::MsAttention) {
      Value* projection = add(Op::MatMul, {node.input(0), node.input(1)});
      if (node.input(2) != nullptr) projection = add(Op::Add, {projection, node.input(2)});
      record({Subject::Projection, node.id}, projection);
      const int64_t width = *size * node.intAttribute("num_heads", 0);
      query = build::slice(probes_, projection, {0}, {width}, {2});
      key = build::slice(probes_, projection, {width}, {2 * width}, {2});
    }
    measureHeads(Subject::Queries, query);
    measureHeads(Subject::Keys, key);
    for (const Role past : {Role::PastKey, Role::Past}) measureHeads(Subject::Keys, inputOf(node, past));
  }

  Model& model_;
  GraphProbes& probes_;
  Keys& keys_;
};

}  // namespace

Transform Probes::insertion(const IdMap& toOriginal) {
  return {"add-probes", [this, &toOriginal](Model& model) {
            GraphProbes::insert(
                model,
                [&](GraphProbes& probes, Graph& graph) { PeakProbes(model, probes, keys_).measureInputs(graph); },
                [&](GraphProbes& probes, Node& node) { PeakProbes(model, probes, keys_).measureNode(node); });
            for (Ranges::Key& key : keys_) key = Ranges::mapped(key, toOriginal);
            return TransformResult{};
          }};
}

void Probes::read(const Tensor& output, Ranges& ranges) const {
  const std::vector<double> peaks = output.numbers();
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (peaks.at(i) >= 0) ranges.record(keys_[i], peaks[i]);
  }
}

}  // namespace onnxslim::precision
