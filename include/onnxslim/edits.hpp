#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxslim/image.hpp"

namespace onnxslim {

/// A new shape for one input.
struct InputShape {
  /// A size, or the name of a dynamic dim. -1 is dynamic too, and keeps the name that the dim has.
  using Axis = std::variant<int64_t, std::string>;

  std::string name;
  std::vector<Axis> dims;

  bool operator==(const InputShape&) const = default;
};

/// A size for every input dim of this name.
struct DimSize {
  std::string name;
  int64_t size = 0;

  bool operator==(const DimSize&) const = default;
};

/// A value of the main graph that is to be an input or an output.
struct Endpoint {
  std::string name;
  /// If not empty, the port has this element type ("fp16", "float32", "int64", "bool", ...) and a Cast converts.
  std::string type;

  bool operator==(const Endpoint&) const = default;
};

/// An input that is to be a constant.
struct FixedInput {
  std::string name;
  /// A number, "true" or "false" for every element, or the path of an .npy file.
  std::string value;

  bool operator==(const FixedInput&) const = default;
};

/// Another name for an input or an output.
struct Rename {
  std::string name;
  std::string newName;

  bool operator==(const Rename&) const = default;
};

/// Changes to a model that the user asks for. Unlike the passes, they may change its interface.
struct Edits {
  /// For old inputs, or for those that `inputs` makes. The rank stays, if the input has one.
  std::vector<InputShape> inputShapes;
  std::vector<DimSize> dims;
  /// Cuts the graph above these. Old inputs that are still needed come after them.
  std::vector<Endpoint> inputs;
  /// Replaces the outputs. After either cut, inputs that nothing reads are gone.
  std::vector<Endpoint> outputs;
  /// These inputs leave the interface.
  std::vector<FixedInput> fixedInputs;
  /// The other edits use the old names.
  std::vector<Rename> renames;
  /// Puts this preprocessing into the model, whose image input then takes a picture's own bytes: RGB, as uint8 NHWC.
  std::optional<ImageFormat> imageInput;
  /// Removes the inputs that nothing reads once the model is slimmed.
  bool dropUnusedInputs = false;
  /// Replaces each call of a local function with its body.
  bool inlineFunctions = false;
  /// Removes all doc strings, and all metadata_props but the model's own, in which tools keep labels and settings.
  bool stripMetadata = false;
  /// Keeps stack traces and the doc strings of nodes, values and tensors, unless `stripMetadata` is set.
  bool keepMetadata = false;
};

// The command line's spellings. Each throws Error on a text that it cannot read.

/// As in "x:batch,3,-1,224", split at the last colon. "x:" is a scalar.
InputShape parseInputShape(std::string_view text);
/// As in "batch=1", split at the last equals sign.
DimSize parseDimSize(std::string_view text);
/// As in "logits" or "logits:fp16". What follows the last colon belongs to the name unless it is a type ("input:0").
Endpoint parseEndpoint(std::string_view text);
/// As in "sr=16000" or "mask=mask.npy", split at the first equals sign.
FixedInput parseFixedInput(std::string_view text);
/// As in "input.1=images", split at the last equals sign.
Rename parseRename(std::string_view text);

}  // namespace onnxslim
