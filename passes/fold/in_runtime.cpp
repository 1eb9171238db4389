#include <algorithm>

#include "fold/disputed.hpp"
#include "fold/evaluate.hpp"
#include "infer/operands.hpp"
#include "proto/export.hpp"
#include "runtime/runtime.hpp"
#include "tensor/spill.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

/// How many node runs it takes at most; infinite if that is unknown. Throws if one of those nodes must not be run.
double workOf(const Node& node, int depth = 0) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  constexpr int kDeepest = 8;
  if (const std::string_view why = whyDisputed(node); !why.empty()) throw RuntimeFailure(std::string(why));
  if (depth > kDeepest) return kUnbounded;
  std::vector<Graph*> graphs = node.subgraphs();
  if (node.op == Op::Call) graphs.push_back(node.expansion != nullptr ? node.expansion : node.function->body);
  double work = 1;
  for (Graph* graph : graphs) {
    for (const Node* inner : graph->sort()) work += workOf(*inner, depth + 1);
  }
  return node.op == Op::Loop ? work * std::max(1.0, scalarOf(node.input(0)).value_or(kUnbounded)) : work;
}

Results run(const Session& session, const Node& node, const std::vector<NamedTensor>& inputs) {
  std::vector<std::string> names;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == nullptr) continue;
    if (!session.givesTensor(names.size())) throw RuntimeFailure("its result is not a tensor");
    names.push_back(portName("out", i));
  }
  const auto tensors = session.run(inputs, names);
  auto next = tensors.begin();
  Results results;
  for (const Value* output : node.outputs) {
    if (output != nullptr && next->empty()) throw RuntimeFailure("it gave no result");
    results.push_back(output != nullptr ? std::optional(next++->front()) : std::nullopt);
  }
  return results;
}

/// Runs an elementwise node on one flat piece of its broadcast inputs at a time.
Tensor runInPieces(const Session& session, const Node& node, const Ints& dims) {
  constexpr int64_t kPiece = 1 << 18;
  const DataType type = node.output()->type();
  const int64_t count = elementCount(dims).value();
  Spill spill(storageBytes(type, dims).value());
  for (int64_t first = 0; first < count; first += kPiece) {
    std::vector<NamedTensor> inputs;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Tensor& input = *node.input(i)->constant;
      const Tensor flat = viewed(input, View::whole(input.dims()).broadcastTo(dims)).reshaped({count});
      const View piece = View::whole({count}).sliced(0, first, std::min(kPiece, count - first));
      inputs.push_back({portName("in", i), input.count() == 1 ? input.reshaped({}) : viewed(flat, piece)});
    }
    spill.write(static_cast<uint64_t>(first) * bytesOf(type), run(session, node, inputs)[0].value().bytes());
  }
  return {type, dims, std::move(spill).finish()};
}

bool canRunInPieces(const Node& node, const Ints& dims) {
  const auto fits = [&](const Value* input) {
    const auto broadcastsTo = [](int64_t part, int64_t whole) { return part == 1 || part == whole; };
    return input != nullptr && bytesOf(input->type()) > 0 &&
           std::ranges::equal(input->constant->dims(), std::span(dims).last(input->constant->rank()), broadcastsTo);
  };
  return isElementwise(node.op) && bytesOf(node.output()->type()) > 0 && std::ranges::all_of(node.inputs(), fits) &&
         std::ranges::any_of(node.inputs(), [](const Value* input) { return input->constant->count() > 1; });
}

}  // namespace

Results evaluateInRuntime(Model& model, Node& node, uint64_t memoryLimit) {
  constexpr double kMostWork = 1e5;
  constexpr uint64_t kWorthPieces = uint64_t{4} << 20U;
  if (!(workOf(node) <= kMostWork)) throw RuntimeFailure("it may run for long");
  uint64_t bytes = 0;
  std::vector<NamedTensor> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (input != nullptr) bytes += input->constant->byteSize();
    if (input != nullptr && !isStoredWhenAlone(input->type())) inputs.push_back({portName("in", i), *input->constant});
  }
  for (const Value* captured : node.captures())
    bytes += 3 * captured->constant->byteSize();  // encoded, parsed and loaded
  const auto dims = node.output() != nullptr ? node.output()->fact.staticDims() : std::nullopt;
  if (dims) bytes += storageBytes(node.output()->type(), *dims).value_or(0);
  if (bytes > kWorthPieces && dims && canRunInPieces(node, *dims)) {
    return {runInPieces(Session::ofBytes(encodeAlone(model, node)), node, *dims)};
  }
  if (bytes > memoryLimit)
    throw RuntimeFailure("it would need " + std::to_string(bytes) +
                         " bytes of memory, which --size-threshold can allow");
  return run(Session::ofBytes(encodeAlone(model, node)), node, inputs);
}

}  // namespace onnxslim
