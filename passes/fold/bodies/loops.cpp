#include <algorithm>

#include "fold/fold.hpp"
#include "ir/build.hpp"
#include "ir/walks.hpp"
#include "rewrite/body_copier.hpp"

namespace onnxslim {
namespace {

/// The body's inputs are the trip's number, the condition and the state. Its outputs are the condition, the state and
/// the scan outputs.
constexpr size_t kFirstState = 2;

std::optional<int64_t> knownNumber(const Value& value) {
  const auto elements = value.fact.constantElements();
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

bool isWellFormed(const Node& loop, const Graph& body) {
  const auto isOptional = [](const Port& port) { return port.declared.kind == Fact::Kind::Other; };
  return loop.inputs().size() >= kFirstState && body.inputs.size() == loop.inputs().size() &&
         body.outputs().size() + 1 >= body.inputs.size() && body.outputs().size() == loop.outputs.size() + 1 &&
         std::ranges::count(std::span(loop.inputs()).subspan(kFirstState), nullptr) == 0 &&
         std::ranges::count(body.outputs(), nullptr) == 0 && std::ranges::none_of(body.inputPorts, isOptional) &&
         std::ranges::none_of(body.outputPorts, isOptional);
}

/// The runtime gives the trip's number and the first condition the rank that the body declares.
Value* counterFor(const Port& port, DataType type, int64_t number, Patch& patch) {
  const bool isList = port.declared.axes && port.declared.axes->size() == 1;
  return patch.constant(Tensor::ofIntegers(type, isList ? Ints{1} : Ints(), Ints{number}));
}

/// Proposes one copy of the body for each trip. False unless the loop is known to end within `mostTrips`.
bool proposeTrips(const Node& loop, Graph& body, int64_t mostTrips, Patch& patch) {
  const auto limit = loop.input(0) != nullptr ? knownNumber(*loop.input(0)) : INT64_MAX;
  auto goesOn = loop.input(1) != nullptr ? knownNumber(*loop.input(1)) : 1;
  if (!limit || !goesOn) return false;
  Values inputs = loop.inputs();
  inputs[1] = counterFor(body.inputPorts[1], DataType::Bool, 1, patch);
  const size_t stateCount = inputs.size() - kFirstState;
  std::vector<Values> scanned(loop.outputs.size() - stateCount);
  for (int64_t trip = 0; trip < *limit && goesOn != 0; ++trip) {
    if (trip == mostTrips || !goesOn) return false;
    inputs[0] = counterFor(body.inputPorts[0], DataType::Int64, trip, patch);
    const Values results = copyBody(body, inputs, "trip" + std::to_string(trip) + "/", patch);
    goesOn = knownNumber(*results[0]);
    if (loop.input(1) == nullptr && goesOn != 1) return false;  // runtimes differ on whether the condition counts then
    std::copy_n(results.begin(), 1 + stateCount, inputs.begin() + 1);
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + stateCount + i]);
  }
  for (size_t i = 0; i < loop.outputs.size(); ++i) {
    if (loop.outputs[i] == nullptr || loop.outputs[i]->uses().empty()) continue;
    if (i < stateCount) {
      patch.replace(loop.outputs[i], inputs[kFirstState + i]);
      continue;
    }
    Values& items = scanned[i - stateCount];
    if (items.empty()) return false;  // the runtime makes up a shape
    for (Value*& item : items) item = build::unsqueeze(patch, item, {0});
    patch.replace(loop.outputs[i], build::concat(patch, std::move(items), 0));
  }
  return true;
}

/// How many nodes a body would have with the loops in it unrolled too. It stops counting at `most`.
int64_t unrolledSize(Graph& body, int64_t most) {
  constexpr int64_t kUsualTrips = 16;
  int64_t size = 1;
  for (const Node* node : body.sort()) {
    const auto limit = node->op == Op::Loop && node->input(0) != nullptr ? knownNumber(*node->input(0)) : std::nullopt;
    const int64_t trips = node->op == Op::Loop ? std::clamp<int64_t>(limit.value_or(kUsualTrips), 1, most) : 1;
    ++size;
    for (Graph* nested : node->subgraphs()) size += trips * unrolledSize(*nested, most);
    if (size >= most) return most;
  }
  return size;
}

Verdict unrollLoop(Node& loop, Patch& patch) {
  Graph* body = loop.subgraph("body");
  if (body == nullptr || !isWellFormed(loop, *body)) return Verdict::noMatch();
  const bool mayStay = patch.target().takes(Op::Loop);
  const int64_t mostNodes = mayStay ? 1024 : 65536;
  const int64_t size = 1 + std::ssize(nodesBelow(*body));
  const int64_t mostTrips = std::min<int64_t>(mayStay ? 16 : 1024, mostNodes / unrolledSize(*body, mostNodes));
  // Copies of a seeded random operator would all draw the same numbers.
  if (!isDeterministic(loop)) return mayStay ? Verdict::noMatch() : Verdict::decline("its body may be random");
  if (auto obstacle = obstacleToCopying(*body)) return Verdict::decline(std::move(*obstacle));
  if (!proposeTrips(loop, *body, mostTrips, patch))
    return mayStay ? Verdict::noMatch() : Verdict::decline("it is not known to end after a few trips");
  if (mayStay && countUnfoldable(patch.nodes()) >= size) return Verdict::decline("it would leave no fewer nodes");
  return Verdict::rewrite();
}

}  // namespace

Rule unrollLoops() { return {"unroll-loop", {Op::Loop}, unrollLoop, Rule::Group::Folding}; }

}  // namespace onnxslim
