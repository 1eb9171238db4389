#include <algorithm>
#include <limits>

#include "ir/node_builder.hpp"
#include "ir/roles.hpp"
#include "transforms/precision/ranges.hpp"
#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {
namespace {

using Subject = Ranges::Subject;
using Keys = std::vector<Ranges::Key>;

/// Gathers the peaks of one graph, and of those in it, into a vector.
class GraphProbes {
 public:
  /// Appends to `keys` what each element of the vector stands for.
  GraphProbes(Model& model, Graph& graph, Keys& keys) : model_(model), graph_(graph), keys_(keys) {}

  /// Null if there is nothing to measure.
  Value* build() {
    const std::vector<Node*> nodes = graph_.sort();
    const auto before = std::ssize(keys_);
    for (Value* input : graph_.inputs) measure(input);
    for (Node* node : nodes) {
      position_ = node->position;
      for (Value* output : node->outputs) measure(output);
      if (inputWith(node->op, Role::Addend)) measureAttention(*node);
      if (const auto scores = softmaxInputOf(*node)) measurePositiveScores(*node, node->input(*scores));
      if (node->op == Op::If) measureBranches(*node);
      if (node->op == Op::Loop || node->op == Op::Scan) measureBody(*node);
    }
    if (parts_.empty()) return nullptr;
    // A Scan needs the shape of each result.
    return reshape(add(Op::Concat, parts_, {{"axis", int64_t{0}}}), {std::ssize(keys_) - before});
  }

  static void addOutput(Graph& graph, Value* peaks, const std::string& name) {
    Values outputs = graph.outputs();
    outputs.push_back(peaks);
    graph.sink->setInputs(std::move(outputs));
    graph.outputPorts.push_back({name, {Fact::Kind::Tensor, DataType::Float}});
  }

 private:
  Value* add(Op op, Values inputs, Attributes attributes = {}) {
    const std::string name = "probe" + std::to_string(model_.nodeCount());
    return &NodeBuilder(model_, graph_, position_).add(op, std::move(inputs), std::move(attributes), name);
  }

  Value* list(const Ints& numbers) { return &model_.sharedConstant(Tensor::list(numbers)); }
  Value* number(double value) { return &model_.sharedConstant(Tensor::scalar(DataType::Float, value)); }
  Value* reshape(Value* x, const Ints& dims) { return add(Op::Reshape, {x, list(dims)}); }
  Value* unreached(const Ints& dims) {
    const std::vector<double> marks(static_cast<size_t>(dims.back()), -1);
    return &model_.newConstant(Tensor::ofNumbers(DataType::Float, dims, marks));
  }

  /// Hides the rank from ONNX Runtime. For each result of a known rank, loading searches all the buffers that were
  /// freed before it, which for the probes of a long graph takes quadratic time.
  Value* flatten(Value* x) {
    if (flatShape_ == nullptr) flatShape_ = add(Op::Reshape, {list({-1}), add(Op::Identity, {list({-1})})});
    return add(Op::Reshape, {x, flatShape_});
  }

  Value* reduce(const std::string& type, Value* x, int64_t axis) {
    Value* result =
        model_.opset() >= 18 ? add(Op::ReduceMax, {x, list({axis})}) : add(Op::ReduceMax, {x}, {{"axes", Ints{axis}}});
    result->producer->type = type;
    return result;
  }

  void record(Ranges::Key key, Value* x) {
    Value* sizes = add(Op::Abs, {flatten(x)});
    if (model_.opset() >= 9) {  // fp16 has infinities and NaN too
      Value* isFinite = add(Op::Less, {sizes, number(std::numeric_limits<double>::infinity())});
      sizes = add(Op::Where, {isFinite, sizes, number(0)});
    }
    parts_.push_back(add(Op::ReduceMax, {sizes}));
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
      if (x != nullptr) record({subject, node.id}, reduce("ReduceL2", reshape(x, {-1, *size}), 1));
    };
    Value* query = node.input(0);
    Value* key = node.input(1) != nullptr ? node.input(1) : query;
    if (node.op == Op::MsAttention) {
      Value* projection = add(Op::MatMul, {node.input(0), node.input(1)});
      if (node.input(2) != nullptr) projection = add(Op::Add, {projection, node.input(2)});
      record({Subject::Projection, node.id}, projection);
      const int64_t width = *size * node.intAttribute("num_heads", 0);
      query = columns(projection, 0, width);
      key = columns(projection, width, 2 * width);
    }
    measureHeads(Subject::Queries, query);
    measureHeads(Subject::Keys, key);
    for (const Role past : {Role::PastKey, Role::Past}) measureHeads(Subject::Keys, inputOf(node, past));
  }

  Value* columns(Value* x, int64_t start, int64_t end) {
    if (model_.opset() >= 10) return add(Op::Slice, {x, list({start}), list({end}), list({2})});
    return add(Op::Slice, {x}, {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{2}}});
  }

  void measureBranches(Node& node) {
    for (Graph* branch : node.subgraphs()) {
      const auto before = std::ssize(keys_);
      Value* peaks = GraphProbes(model_, *branch, keys_).build();
      if (peaks == nullptr) continue;
      for (Graph* each : node.subgraphs()) {
        addOutput(*each, each == branch ? peaks : unreached({std::ssize(keys_) - before}), "peaks");
      }
      parts_.push_back(&model_.addOutput(node));
    }
  }

  void measureBody(Node& node) {
    Graph* body = node.subgraph("body");
    const auto before = std::ssize(keys_);
    Value* peaks = body != nullptr ? GraphProbes(model_, *body, keys_).build() : nullptr;
    if (peaks == nullptr) return;
    addOutput(*body, peaks, "peaks");
    for (Attribute& attribute : node.attributes) {
      auto* settings = std::get_if<Ints>(&attribute.content);
      if (settings != nullptr && attribute.name.starts_with("scan_output_")) settings->push_back(0);
    }
    const int64_t count = std::ssize(keys_) - before;
    Value* rounds = reshape(&model_.addOutput(node), {-1, count});
    rounds = add(Op::Concat, {rounds, unreached({1, count})}, {{"axis", int64_t{0}}});  // there may be no round
    parts_.push_back(reshape(reduce("ReduceMax", rounds, 0), {-1}));
  }

  Model& model_;
  Graph& graph_;
  Keys& keys_;
  Values parts_;
  /// The list {-1}, computed so that not even its length can be inferred.
  Value* flatShape_ = nullptr;
  uint32_t position_ = 0;
};

}  // namespace

Transform Probes::insertion(const IdMap& toOriginal) {
  return {"add-probes", [this, &toOriginal](Model& model) {
            insertInto(model);
            for (Ranges::Key& key : keys_) key = Ranges::mapped(key, toOriginal);
            return TransformResult{};
          }};
}

void Probes::insertInto(Model& model) {
  Graph& main = *model.graph;
  std::string outputName = "peaks";
  const auto isTaken = [&](const std::vector<Port>& ports) {
    return std::ranges::count(ports, outputName, &Port::name) > 0;
  };
  while (isTaken(main.inputPorts) || isTaken(main.outputPorts)) outputName += "_";
  Value* peaks = GraphProbes(model, main, keys_).build();
  if (peaks == nullptr) peaks = &model.newConstant(Tensor::scalar(DataType::Float, 0));
  GraphProbes::addOutput(main, peaks, outputName);
}

void Probes::read(const Tensor& output, Ranges& ranges) const {
  const std::vector<double> peaks = output.numbers();
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (peaks.at(i) >= 0) ranges.record(keys_[i], peaks[i]);
  }
}

}  // namespace onnxslim::precision
