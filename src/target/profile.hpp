#pragma once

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

/// What a consumer of the result takes, and what it gets wrong. Rules ask this, and never test for a target by name.
struct Profile {
  Target id = Target::Onnx;
  /// The value of --target.
  std::string_view name;

  /// Operators outside the standard that rules may add.
  std::vector<Op> extraOps;
  /// Standard operators that rules must not add.
  std::vector<Op> lackedOps;
  /// The element types for which fused operators have kernels.
  std::vector<DataType> fusedTypes;
  /// By the names that --skip-optimizations takes.
  std::vector<std::string> skippedRules;
  /// The opset is raised as far as this without being asked, if a fusion needs it.
  int highestUnaskedOpset = 0;
  /// Whether the consumer folds a Cast and a Mul of constants as it loads a model, but repeats a DequantizeLinear on
  /// every run.
  bool foldsCastWeights = false;
  /// Whether a folder run describes a decoder in genai_config.json, so that onnxruntime-genai loads the folder.
  bool wantsGenAiConfig = false;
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
  bool (*misreadsOperand)(const Use& use) = nullptr;

  /// Whether a rule may add the operator, given an opset that has it.
  bool takes(Op op) const;
  bool fuses(DataType type) const;
};

/// Every profile, the default one first.
std::span<const Profile> profiles();
const Profile& profileOf(Target target);

/// Each is in a file of its own.
Profile onnxProfile();
Profile onnxRuntimeProfile();
Profile onnxRuntimeGenAiProfile();

}  // namespace onnxslim
