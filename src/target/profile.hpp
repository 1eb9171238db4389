#pragma once

#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// A valid form that the consumer gets wrong. The driver drops any rewrite that would make it.
struct Veto {
  /// For --explain.
  std::string_view reason;
  /// Either may be null.
  bool (*forbidsAdding)(const Node& node) = nullptr;
  bool (*forbidsReplacing)(const Value& from, const Value& to) = nullptr;
};

using NodeTest = bool (*)(const Node& node);

/// A form that the consumer cannot run, though it has the operator. The driver drops a rewrite that would bring it in.
/// Such a node that is already there is spelled out or reported.
struct Limit {
  /// Follows the operator's name, as in "with more than 5 axes".
  std::string_view form;
  NodeTest isBrokenBy = nullptr;
};

using OpNames = std::set<std::string, std::less<>>;

/// What a consumer of the result takes, and what it gets wrong. Rules ask this, and never test for a target by name.
struct Profile {
  Target id = Target::Onnx;
  /// The value of --target.
  std::string_view name;

  /// Operators outside the standard that rules may add.
  std::vector<Op> extraOps;
  /// Standard operators that rules must not add. Those that a model has may stay.
  std::vector<Op> lackedOps;
  /// For a converter: the release that was measured, and every operator that it takes. Both are empty for a consumer
  /// that takes whatever the model came with.
  std::string_view consumer;
  OpNames takenOps;
  /// The types that the user forbids, in lower case, perhaps behind their domain.
  OpNames forbiddenOps;
  std::vector<Limit> limits;
  /// The element types for which fused operators have kernels.
  std::vector<DataType> fusedTypes;
  /// By the names that --skip-optimizations takes.
  std::vector<std::string> skippedRules;
  /// If not empty, no other rule of the group graph_fusion runs. That suits a consumer with matchers of its own.
  std::vector<std::string> onlyFusions;
  /// The opset is raised as far as this without being asked, if a fusion needs it.
  int highestUnaskedOpset = 0;
  /// Whether the consumer folds a Cast and a Mul of constants as it loads a model, but repeats a DequantizeLinear on
  /// every run.
  bool foldsCastWeights = false;
  /// Whether the result may refuse inputs whose sizes differ where they meet in an attention, though they broadcast.
  bool mayDemandEqualSizes = false;
  /// Whether the consumer merges `x * Clip(x + 3, 0, 6) / 6` into a Conv, but not `x * HardSigmoid(x)`.
  bool wantsClipInHardSwish = false;
  /// Whether a folder run describes a decoder in genai_config.json, so that onnxruntime-genai loads the folder.
  bool wantsGenAiConfig = false;
  /// How many bytes folds may add to the file beyond the usual budget, singly or together.
  uint64_t foldAllowance = 0;
  /// Whether the consumer copes with value_info that holds dynamic dims.
  bool readsDynamicValueInfo = true;
  /// The target that the report suggests for the fusions that this one lacks.
  std::optional<Target> richerTarget;

  std::vector<Veto> vetoes;
  /// Nodes that turn a change in the last bit into a large one. No rule changes the rounding of what they read.
  std::vector<NodeTest> roundingMagnifiers;
  /// Whether the consumer may give the value a wrong shape, so that no size may be read off it. May be null.
  bool (*misreadsShape)(const Value& value) = nullptr;
  /// Whether the consumer would misread this as the target of a Reshape. May be null.
  bool (*misreadsReshapeTarget)(const Node& reshape, const Value& target) = nullptr;
  /// Whether the consumer goes wrong unless a copy stands between this reader and its operand. May be null.
  bool (*misreadsOperand)(const Use& use, int opset) = nullptr;
  /// Whether the consumer gets this pool's own padding wrong. May be null.
  NodeTest miscountsPadding = nullptr;

  /// Whether a rule may add the operator, given an opset that has it.
  bool takes(Op op) const;
  bool fuses(DataType type) const;
  bool forbids(std::string_view domain, std::string_view type) const;
  /// Whether the user forbids the operator, or the converter lacks it.
  bool rejects(std::string_view domain, std::string_view type) const;
  /// The first limit that the node breaks, or null.
  const Limit* limitBrokenBy(const Node& node) const;
  bool rejects(const Node& node) const { return rejects(node.domain, node.type) || limitBrokenBy(node) != nullptr; }
};

/// Every profile, the default one first.
std::span<const Profile> profiles();
const Profile& profileOf(Target target);
/// The target's profile, with the operators that the options forbid.
Profile profileFor(const Options& options);

/// Each is in a file of its own.
Profile onnxProfile();
Profile onnxRuntimeProfile();
Profile onnxRuntimeGenAiProfile();

}  // namespace onnxslim
