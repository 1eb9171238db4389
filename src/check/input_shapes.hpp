#pragma once

#include "check/given_inputs.hpp"
#include "check/input_roles.hpp"

namespace onnxslim {

/// Preferred sizes of dynamic axes, by their purpose. A size that the model requires overrides them.
struct SizePlan {
  int64_t batch = 1;
  int64_t sequence = 1;
  /// The length of a cache.
  int64_t past = 1;
  int64_t height = 1;
  int64_t width = 1;
  /// Whether sequences of different names differ in length.
  bool spread = true;
  /// Whether a mask's own length is that of the cache plus the new tokens.
  bool maskSpansPast = true;
};

/// Chooses shapes for all of a model's inputs that agree with each other.
class ShapeChooser {
 public:
  /// The graph must have been inferred, and outlive this.
  ShapeChooser(Graph& graph, const std::vector<InputRole>& roles, const GivenInputs& given);

  /// One shape for each input.
  std::vector<Ints> choose(SizePlan plan) const;
  /// The smallest square image that meets all that inference has learnt of the sizes. Only a hint: a run decides.
  std::optional<int64_t> smallestImage(SizePlan plan) const;

 private:
  enum class Purpose : uint8_t { Past, Batch, Tokens, Sequence, MaskLength, Channels, Height, Width };

  /// All axes that share a name, or a single axis that has no name.
  struct Group {
    std::string name;
    Purpose purpose;
    std::optional<int64_t> given;
    int64_t least = 0;
  };

  struct Axis {
    size_t input;
    size_t index;
    size_t group;
    /// What the graph's operators make of it: its own symbol, or a formula over others.
    Dim dim;
  };

  static Purpose purposeOf(const InputRole& role, size_t index, size_t rank);
  void addAxis(Axis axis, const Group& group);
  bool hasCache() const;
  Ints wishedSizes(SizePlan plan) const;
  std::optional<int64_t> sumNamedBy(const Group& group, const Ints& sizes) const;
  void applyFormulas(Ints& sizes) const;
  bool meetsBounds(const std::vector<Ints>& shapes) const;

  const Assumptions& assumptions_;
  std::vector<Ints> shapes_;
  std::vector<Group> groups_;
  std::vector<Axis> axes_;
};

}  // namespace onnxslim
