#pragma once

#include "observe/runnable_model.hpp"
#include "samples/samples.hpp"

// Runs a model one segment at a time, each on all samples before the next is loaded. What crosses a cut waits in a
// scratch file, so the memory follows the largest layer, and not the model.
namespace onnxslim {

/// A change to a few nodes, which runs beside the unchanged model.
struct Trial {
  std::vector<const Node*> nodes;
  /// Gets a copy of each segment that holds one of them.
  std::function<void(Model& segment, const IdMap& toSegment)> change;
};

struct Sighting {
  const Value& value;
  size_t sample = 0;
  /// Absent for the unchanged model. A trial gives only the values from its first segment on.
  std::optional<size_t> trial;
  const std::vector<Tensor>& tensors;
};

struct Observation {
  Values values;
  /// A trial's sighting comes after that of the unchanged model.
  std::function<void(const Sighting&)> onSighting;
  /// No more sightings of the value will come.
  std::function<void(const Value&)> onComplete;
  std::vector<Trial> trials;
  RuntimeLevel level = RuntimeLevel::Unoptimized;
  Memory memory = Memory::Limited;
};

/// Why each could not be run to the end, or an empty text.
struct RunFailures {
  std::vector<std::string> ofSamples;
  std::vector<std::string> ofTrials;
};

/// The model must have been inferred. A sample may be in fp32 where an input is in fp16. Throws RuntimeFailure if a
/// segment cannot be loaded, or if its process dies.
RunFailures runInSegments(Model& model, std::span<const InputSet> samples, const Observation& observation,
                          Watch& watch);

/// Converts between fp16 and fp32, and leaves any other tensor as it is.
Tensor inPrecisionOf(DataType type, const Tensor& tensor);

}  // namespace onnxslim
