#include "transforms/opset/opset.hpp"

#include <algorithm>

#include "proto/history.hpp"
#include "proto/schema.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/opset/changes.hpp"
#include "transforms/opset/conversion.hpp"
#include "transforms/opset/kernels.hpp"

namespace onnxslim {
namespace {

/// ONNX Runtime had these in the default domain before the standard did, with the meaning that it took over.
bool wasAdopted(const std::string& type) {
  return type == "LayerNormalization" || type == "ThresholdedRelu" || type == "Trilu";
}

constexpr int kOldGroupNorm = 18;

/// The standard withdrew this version after models had been made with it, so such a node counts as foreign.
bool isOldGroupNorm(const Node& node, int opset) {
  return node.type == "GroupNormalization" && node.function == nullptr && opset >= kOldGroupNorm && opset < 21 &&
         node.inputs().size() == 3 && node.outputs.size() == 1;
}

int opsetOf(const Function& function) {
  const auto found = function.opsets.find(kOnnx);
  return found != function.opsets.end() ? found->second : 0;
}

/// Drafts the conversion of every node, and leaves the model as it is.
class RaisePlanner {
 public:
  RaisePlanner(Model& model, const CallSites& calls, int target) : model_(model), calls_(calls), target_(target) {}

  std::vector<Conversion> run() {
    planGraph(*model_.graph, model_.opset(), "");
    for (const Function* function : calls_.functions()) {
      const std::string name = "the function " + quote(function->name);
      if (opsetOf(*function) > target_) throw Unconvertible(name + " has opset " + std::to_string(opsetOf(*function)));
      planGraph(*function->body, opsetOf(*function), " in " + name);
    }
    return std::move(plan_);
  }

 private:
  void planGraph(Graph& root, int opset, const std::string& place) {
    forEachGraph(root, [&](const Graph& graph) {
      for (Node* node : graph.nodes()) {
        if (!node->isAttached() || !node->domain.empty() || opset == target_) continue;
        withContext<Unconvertible, Unconvertible>(node->label() + place, [&] { planNode(*node, opset); });
      }
    });
  }

  void planNode(Node& node, int opset) {
    const int version = isOldGroupNorm(node, opset) ? kOldGroupNorm : node.version;
    if (version == 0) return planNonStandard(node, opset);
    const bool changes = stepTowards(target_, node.type, version) != 0;
    // An operator that stays the same can still be lost, if the runtime expands it into others.
    if (!changes && !isDefinedByFunction(node.type, opset)) return;
    const Conversion conversion = convert(node, version);
    const auto instances = calls_.instancesOf(node);
    if (instances.empty()) requireKernels(conversion, opset);
    for (Node* instance : instances) requireKernels(convert(*instance, version), opset);
    if (changes) plan_.push_back(conversion);
  }

  /// A node that no schema of the old opset describes.
  void planNonStandard(Node& node, int opset) {
    const int first = stepTowards(target_, node.type, opset);
    if (first != 0 && (node.function != nullptr || first != versionsOf(node.type).front() || !wasAdopted(node.type))) {
      throw Unconvertible("it is not a valid operator of opset " + std::to_string(opset) +
                          ", and its name means something else in opset " + std::to_string(target_));
    }
    if (node.function == nullptr) requireKernel(node, node, opset);
    if (first != 0) plan_.push_back(convert(node, first));
  }

  Conversion convert(Node& node, int version) {
    Conversion conversion(model_, calls_, node, target_);
    conversion.node().version = version;
    adaptToOpset(conversion);
    return conversion;
  }

  void requireKernels(const Conversion& conversion, int opset) {
    requireKernel(conversion.original(), conversion.node(), opset);
    for (const Node* helper : conversion.helpers()) requireKernel(conversion.original(), *helper, opset);
  }

  void requireKernel(const Node& old, const Node& node, int opset) {
    if (kernels_.has(node, target_) || !kernels_.has(old, opset)) return;
    throw Unconvertible("ONNX Runtime runs it at opset " + std::to_string(opset) + ", but has no " +
                        kernelName(node, target_));
  }

  Model& model_;
  const CallSites& calls_;
  int target_;
  std::vector<Conversion> plan_;
  Kernels kernels_;
};

std::optional<std::string> whyUnreachable(const Model& model, int opset) {
  constexpr int kLongSupported = 21;  // up to here, the runtime need not be asked
  if (opset < model.opset()) return "it has opset " + std::to_string(model.opset()) + ", which is higher";
  const int newest = newestOpset(kOnnx).value_or(0);
  if (opset < 1 || opset > newest) return "this build knows opsets 1 to " + std::to_string(newest);
  Kernels kernels;
  if (opset > kLongSupported && !kernels.knowsOpset(opset) && kernels.knowsOpset(std::max(model.opset(), 1))) {
    return "ONNX Runtime does not load models of that opset yet";
  }
  return std::nullopt;
}

void carryOut(std::vector<Conversion>& plan, Model& model, const CallSites& calls, int opset) {
  for (Conversion& conversion : plan) conversion.commit();
  for (Function* function : calls.functions()) {
    if (opsetOf(*function) > 0) function->opsets[""] = opset;
    forEachGraph(*function->body, [](Graph& graph) { graph.sort(); });
  }
  forEachGraph(*model.graph, [](Graph& graph) {
    for (Node* node : graph.sort()) node->expansion = nullptr;  // a copy of the old body
  });
  model.opsets[""] = opset;
  model.irVersion = std::max(model.irVersion, irVersionFor(opset));
}

/// Returns the obstacle, if there is one.
std::optional<std::string> tryToRaise(Model& model, int opset) {
  if (model.opset() == opset) return std::nullopt;
  if (auto why = whyUnreachable(model, opset)) return why;
  const CallSites calls(model);
  std::vector<Conversion> plan;
  try {
    plan = RaisePlanner(model, calls, opset).run();
  } catch (const Unconvertible& obstacle) {
    return obstacle.what();
  }
  carryOut(plan, model, calls, opset);
  return std::nullopt;
}

}  // namespace

Transform raiseOpset(int opset) {
  return {"raise-opset",
          [opset](Model& model) { return TransformResult{.obstacle = tryToRaise(model, opset)}; },
          {.facts = true}};
}

}  // namespace onnxslim
