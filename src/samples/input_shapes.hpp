#pragma once

#include "samples/given_inputs.hpp"
#include "samples/input_roles.hpp"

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
  /// The length of each signal. If it is 0, they are sized like other sequences or images.
  int64_t signal = 0;
  /// Sizes for single dims, by their index in `ShapeChooser::dims`.
  std::map<size_t, int64_t> fixed;
};

/// All input axes that share a name, or a single dynamic axis that has no name.
struct DynamicDim {
  /// As in "'batch'" or "axis 0 of 'x'". Safe to print.
  std::string label;
  /// Where it first occurs.
  size_t input = 0;
  size_t axis = 0;
  /// The user has set its size.
  bool isGiven = false;
};

/// Whether input axes of one name get one size. Runtimes do not demand it.
enum class Namesakes : uint8_t { Together, Apart };

/// By the ids of symbols.
using SymbolSizes = std::map<uint32_t, int64_t>;

/// Chooses shapes for all of a model's inputs that agree with each other.
class ShapeChooser {
 public:
  /// The graph must have been inferred, and outlive this.
  ShapeChooser(Graph& graph, const std::vector<InputRole>& roles, const GivenInputs& given,
               Namesakes namesakes = Namesakes::Together);

  /// One shape for each input. The largest dynamic sizes are cut back until the inputs, and what is computed from
  /// them, fit a budget of elements. Nothing if they never do.
  std::optional<std::vector<Ints>> choose(const SizePlan& plan) const;
  const std::vector<DynamicDim>& dims() const { return dims_; }
  /// The smallest square image that meets all that inference has learnt of the sizes. Only a hint: a run decides.
  std::optional<int64_t> smallestImage(SizePlan plan) const;

 private:
  enum class Purpose : uint8_t { Past, Batch, Tokens, Sequence, MaskLength, Channels, Height, Width };

  /// What is known of one of `dims_`.
  struct Group {
    std::string name;
    Purpose purpose;
    std::optional<int64_t> given;
    int64_t least = 0;
    bool isSignal = false;
  };

  struct Axis {
    size_t input;
    size_t index;
    size_t group;
    /// What the graph's operators make of it: its own symbol, or a formula over others.
    Dim dim;
  };

  static Purpose purposeOf(const InputRole& role, size_t index, size_t rank);
  void addAxis(Axis axis, const Group& group, const std::string& inputName);
  bool hasCache() const;
  Ints wishedSizes(SizePlan plan) const;
  std::optional<int64_t> sumNamedBy(const Group& group, const Ints& sizes) const;
  void applyFormulas(Ints& sizes) const;
  std::vector<Ints> shapesUpTo(int64_t largestSize, const SizePlan& plan) const;
  SymbolSizes symbolsOf(const std::vector<Ints>& shapes) const;
  /// The elements of the largest tensor that grows fast, as far as inference knows its sizes.
  double largestInnerCount(const std::vector<Ints>& shapes) const;
  bool meetsBounds(const std::vector<Ints>& shapes) const;

  const Assumptions& assumptions_;
  std::vector<Shape> innerShapes_;
  std::vector<Ints> shapes_;
  std::vector<DynamicDim> dims_;
  std::vector<Group> groups_;
  std::vector<Axis> axes_;
};

}  // namespace onnxslim
