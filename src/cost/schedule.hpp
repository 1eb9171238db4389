#pragma once

#include "cost/tally.hpp"
#include "cost/work.hpp"

namespace onnxslim::cost {

/// The memory of a tensor. Values that only give it another shape share its buffer.
struct Buffer {
  enum class Kind : uint8_t { Weight, ModelInput, Activation };

  Kind kind = Kind::Activation;
  Dim bytes;
  /// The steps from which and up to which it is live.
  size_t first = 0;
  size_t last = 0;
  /// It is an output of the model or of a loop's body, so it is written to system memory even within a chain.
  bool leaves = false;
};

struct Read {
  size_t buffer = 0;
  Dim bytes;
  /// Which of the node's inputs this is.
  size_t input = 0;
};

struct Step {
  const Node* node = nullptr;
  std::string scope;
  Tally runs;
  /// Changes at the start and the end of each loop's body. No chain crosses that.
  size_t region = 0;
  std::optional<Work> work;
  /// Each buffer once.
  std::vector<Read> reads;
  std::vector<size_t> writes;
};

/// A model as one list of steps: calls and the counted branch of each If are inlined, and a loop's body comes
/// once, before the step of the loop itself.
struct Schedule {
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  /// One for each of the model's outputs.
  std::vector<size_t> outputs;
  std::vector<std::string> notes;
};

Schedule scheduleOf(const Model& model, Sizes& sizes);

/// Whether the result is the first input's storage under another shape.
bool isView(const Node& node);

}  // namespace onnxslim::cost
