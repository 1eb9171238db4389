#pragma once

#include <array>
#include <span>
#include <string_view>

#include "ir/graph.hpp"
#include "onnxslim/onnxslim.hpp"

// Valid graphs that a consumer refuses or gets wrong.
namespace onnxslim {

/// A node and one of its operands. The operand may be one that a rewrite is about to give it.
struct Reading {
  const Node& node;
  size_t index;
  const Value& operand;
};

/// The major, minor and patch numbers.
using Release = std::array<int, 3>;

/// What is done where a fault strikes. passes/cleanup/repairs.cpp holds those from `Copy` on.
enum class Remedy : uint8_t {
  /// The form counts as an operator that the consumer lacks: nothing adds it, and it is spelled out or reported.
  Lower,
  /// No rewrite and no lossy step makes the form.
  Veto,
  /// A rule that has a choice of operands asks first.
  Ask,
  Copy,
  /// Only for a weight that the original kept from the fault. Elsewhere its author has accepted what the runtime does.
  CopyIfSpared,
  OwnStatistics,
  AddPair,
  OtherArithmetic,
  HideTarget,
  SliceFirst,
  /// A veto too, so only a raised opset brings the form.
  PadFirst,
  CountFromFront,
  EndAtStart,
  ExpandBias,
  /// The model gets an IR version that the affected releases refuse.
  RaiseIrVersion,
};

struct Fault {
  std::string_view name;
  Target consumer;
  /// The newest release that is known to have it.
  Release seenIn;
  bool (*strikes)(const Reading&);
  Remedy remedy;
  /// With `Remedy::Lower`, this follows the operator's name, as in "with more than 5 axes".
  std::string_view reason;
  /// The first release that gets the form right, if that is known.
  Release fixedIn{};
  int fromOpset = 0;
  /// Whether ONNX Runtime has it with its optimizer off too. The check runs there, so every target avoids it.
  bool misleadsCheck = false;

  bool isVeto() const { return remedy == Remedy::Lower || remedy == Remedy::Veto || remedy == Remedy::PadFirst; }
  /// Whether it strikes at any operand of the node.
  bool strikesAt(const Node& node) const;
};

std::span<const Fault> allFaults();
/// Those that a result for this consumer avoids.
std::vector<Fault> faultsOf(Target consumer);

}  // namespace onnxslim
