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

/// What is to be done to the model.
struct Plan {
  /// Nodes that only get a new version.
  std::vector<std::pair<Node*, int>> relabelled;
  /// A helper's conversion comes after the one that made the helper.
  std::vector<Conversion> conversions;
};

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

Unconvertible noConversionTo(int version) {
  return Unconvertible{"there is no conversion to its version " + std::to_string(version)};
}

class Planner {
 public:
  Planner(Model& model, const CallSites& calls, int target) : model_(model), calls_(calls), target_(target) {}

  Plan run() {
    planGraph(*model_.graph, model_.opset(), "");
    for (const Function* function : calls_.functions()) {
      const std::string name = "the function " + quote(function->name);
      if (opsetOf(*function) > target_) throw Unconvertible(name + " has opset " + std::to_string(opsetOf(*function)));
      planGraph(*function->body, opsetOf(*function), " in " + name);
    }
    return std::move(plan_);
  }

 private:
  /// A node as it will be, and the helpers around it.
  using Nodes = std::vector<const Node*>;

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
    // An operator that stays the same can still be lost, if the runtime expands it into others.
    if (nextVersion(node.type, version) == 0 && !isDefinedByFunction(node.type, opset)) return;
    const Nodes result = lift(node, version, plan_);
    const auto instances = calls_.instancesOf(node);
    if (instances.empty()) requireKernels(node, opset, result);
    for (Node* instance : instances) {
      Plan discarded;
      requireKernels(*instance, opset, lift(*instance, version, discarded));
    }
  }

  /// A node that no schema of the old opset describes.
  void planNonStandard(Node& node, int opset) {
    const std::vector<int>& versions = history(node.type);
    if (nextVersion(node.type, opset) == 0) {
      if (node.function == nullptr) requireKernels(node, opset, {&node});
      return;
    }
    if (node.function != nullptr || versions.front() <= opset || !wasAdopted(node.type)) {
      throw Unconvertible("it is not a valid operator of opset " + std::to_string(opset) +
                          ", and its name means something else in opset " + std::to_string(target_));
    }
    requireKernels(node, opset, {&node});
    const int version = skipHarmless(node.type, versions.front());
    if (const int next = nextVersion(node.type, version)) throw noConversionTo(next);
    plan_.relabelled.emplace_back(&node, version);
  }

  /// Plans the node's way from the version `from` to the target.
  Nodes lift(Node& node, int from, Plan& plan) {
    const int version = skipHarmless(node.type, from);
    if (nextVersion(node.type, version) == 0) {
      if (version != from) plan.relabelled.emplace_back(&node, version);
      return {&node};
    }
    Conversion conversion(model_, calls_, node, target_);
    Node& draft = conversion.node();
    draft.version = version;
    while (const int next = nextVersion(draft.type, draft.version)) {
      if (const Adapter adapter = adapterFor(draft.type, next)) adapter(conversion);
      draft.version = next;
    }
    plan.conversions.push_back(conversion);
    Nodes result{&draft};
    for (Node* helper : conversion.helpers()) {
      const Nodes lifted = lift(*helper, helper->version, plan);
      result.insert(result.end(), lifted.begin(), lifted.end());
    }
    return result;
  }

  /// The newest version that a node reaches as it stands.
  int skipHarmless(const std::string& type, int version) {
    while (const int next = nextVersion(type, version)) {
      if (adapterFor(type, next) != nullptr) break;
      version = next;
    }
    return version;
  }

  static Adapter adapterFor(const std::string& type, int version) {
    const auto adapter = findAdapter(type, version);
    if (!adapter) throw noConversionTo(version);
    return *adapter;
  }

  /// 0 if the operator does not change again up to the target.
  int nextVersion(const std::string& type, int version) {
    const std::vector<int>& versions = history(type);
    const auto next = std::ranges::upper_bound(versions, version);
    return next != versions.end() && *next <= target_ ? *next : 0;
  }

  const std::vector<int>& history(const std::string& type) {
    const auto [entry, isNew] = histories_.try_emplace(type);
    if (isNew) entry->second = versionsOf(type);
    return entry->second;
  }

  void requireKernels(const Node& old, int opset, const Nodes& result) {
    for (const Node* node : result) {
      if (kernels_.has(*node, target_) || !kernels_.has(old, opset)) continue;
      const Value* input = node->input(0);
      const bool isTyped = input != nullptr && isKnown(input->type());
      throw Unconvertible("ONNX Runtime runs it at opset " + std::to_string(opset) + ", but has no kernel for " +
                          printable(node->type) + (isTyped ? " on " + std::string(nameOf(input->type())) : "") +
                          " at opset " + std::to_string(target_));
    }
  }

  Model& model_;
  const CallSites& calls_;
  int target_;
  Plan plan_;
  Kernels kernels_;
  std::unordered_map<std::string, std::vector<int>> histories_;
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

void carryOut(Plan& plan, Model& model, const CallSites& calls, int opset) {
  for (const auto& [node, version] : plan.relabelled) {
    node->version = version;
    node->op = findOp(node->domain, node->type, version, Op::Standard);
  }
  for (Conversion& conversion : plan.conversions) conversion.commit();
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
  Plan plan;
  try {
    plan = Planner(model, calls, opset).run();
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
