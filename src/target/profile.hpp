#pragma once

#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "target/faults.hpp"

namespace onnxslim {

/// Why a node does not suit a target.
struct Objection {
  /// The form that the target lacks, as in "Slice with a step above 1", or else the reason of its fault.
  std::string text;
  /// Null if the operator itself is lacked or forbidden.
  const Fault* fault = nullptr;

  /// Whether such a node must go. Otherwise it only must not be added.
  bool isLack() const { return fault == nullptr || fault->remedy == Remedy::Lower; }
};

using OpNames = std::set<std::string, std::less<>>;

/// The form in which a consumer multiplies integers.
enum class Int8Style : uint8_t {
  None,
  /// Convolutions between Quantize/Dequantize pairs, and products that find their input's range as they run.
  Groups,
  /// A pair before each convolution and product. The consumer works out the rest.
  Inputs,
  /// The same, in int8 with a zero point of 0.
  SymmetricInputs,
};

/// What a consumer of the result takes, and what it gets wrong. Rules ask this, and never test for a target by name.
struct Profile {
  Target id = Target::Onnx;
  /// The value of --target.
  std::string_view name;

  /// Operators outside the standard that rules may add.
  std::vector<Op> extraOps;
  /// Its name and the release that was measured, if the report lists what is in its way.
  std::string_view consumer;
  /// For a converter, every operator that it takes.
  OpNames takenOps;
  /// The types that the user forbids, in lower case, perhaps behind their domain.
  OpNames forbiddenOps;
  std::vector<Fault> faults;
  /// The element types for which fused operators have kernels.
  std::vector<DataType> fusedTypes{DataType::Float, DataType::Float16};
  /// By the names that --skip-optimizations takes.
  std::vector<std::string> skippedRules;
  /// If not empty, no other rule of the group graph_fusion runs. That suits a consumer with matchers of its own.
  std::vector<std::string> onlyFusions;
  /// The opset is raised as far as this without being asked, if a fusion needs it.
  int highestUnaskedOpset = 0;
  /// If not 0, a higher opset is lowered to this, with the IR version.
  int highestOpset = 0;
  /// Whether the consumer folds a Cast and a Mul of constants as it loads a model, but repeats a DequantizeLinear on
  /// every run.
  bool foldsCastWeights = false;
  Int8Style int8Style = Int8Style::None;
  /// Whether the result may refuse inputs whose sizes differ where they meet in an attention, though they broadcast.
  bool mayDemandEqualSizes = false;
  /// Whether the consumer merges `x * Clip(x + 3, 0, 6) / 6` into a Conv, but not `x * HardSigmoid(x)`.
  bool wantsClipInHardSwish = false;
  /// Whether a folder run describes a decoder in genai_config.json, so that onnxruntime-genai loads the folder.
  bool wantsGenAiConfig = false;
  /// Whether it looks for the files of a Transformers.js folder, takes its q8 variant to multiply integers, and feeds
  /// float32 to every variant.
  bool loadsWebFolders = false;
  /// Whether it may run on a device that has no product of integers, so that only int8 may use one.
  bool mayLackIntegerProducts = false;
  /// How many bytes folds may add to the file beyond the usual budget, singly or together.
  uint64_t foldAllowance = 0;
  /// Whether the consumer copes with value_info that holds dynamic dims.
  bool readsDynamicValueInfo = true;
  /// The target that the report suggests for the fusions that this one lacks.
  std::optional<Target> richerTarget;
  /// Whether no rule may change the rounding of what a node reads that magnifies such a change.
  bool guardsRounding = true;

  /// Whether the node, with its types, shapes and attributes, is legal here. It need not be part of a graph.
  std::optional<Objection> objectionTo(const Node& node) const;
  bool rejects(const Node& node) const;
  /// Whether the user forbids the operator, or the converter lacks it, in any form.
  bool rejects(std::string_view domain, std::string_view type) const;
  bool forbids(std::string_view domain, std::string_view type) const;
  /// Whether a rule may add the operator in some form, given an opset that has it.
  bool takes(Op op) const;
  bool fuses(DataType type) const;
  /// For a rule that has a choice of operands: whether it should look for another than this one.
  bool misreads(const Reading& read) const;
  /// For repairs, which may add any operator: a file that does not load suits nobody.
  Profile withoutDemands() const;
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
Profile transformersJsProfile();

}  // namespace onnxslim
