#include "cli/arguments.hpp"

namespace onnxslim::cli {

void addEditFlags(Flags& flags, Arguments& arguments) {
  Edits& edits = arguments.options.edits;
  flags.section("EDITING");
  flags
      .names("--input-shapes", "NAME:SHAPE ...", "New input shapes, as in x:N,3,224,224; a fixed batch is rewritten",
             [&](const std::string& text) { edits.inputShapes.push_back(parseInputShape(text)); })
      .alsoFor(Mode::Analysis);
  flags
      .names("--dim", "NAME=SIZE ...", "A size for each input dim of this name",
             [&](const std::string& text) { edits.dims.push_back(parseDimSize(text)); })
      .alsoFor(Mode::Analysis);
  flags.names("--inputs", "NAME[:TYPE] ...", "Cut the graph above these values; a type adds a Cast",
              [&](const std::string& text) { edits.inputs.push_back(parseEndpoint(text)); });
  flags.names("--outputs", "NAME[:TYPE] ...", "Make these values the outputs; a type adds a Cast",
              [&](const std::string& text) { edits.outputs.push_back(parseEndpoint(text)); });
  flags.names("--fix-input", "NAME=VALUE ...", "Make this input a constant: a number, or the array in an .npy file",
              [&](const std::string& text) { edits.fixedInputs.push_back(parseFixedInput(text)); });
  flags.names("--rename", "OLD=NEW ...", "Rename these inputs and outputs",
              [&](const std::string& text) { edits.renames.push_back(parseRename(text)); });
  flags.toggle("--drop-unused-inputs", "Remove the inputs that nothing reads", edits.dropUnusedInputs);
  flags.toggle("--inline-functions", "Replace each call of a local function with its body", edits.inlineFunctions);
  flags.toggle("--keep-metadata", "Keep stack traces and the doc strings of nodes", edits.keepMetadata);
  flags.toggle("--strip-metadata", "Remove all doc strings, and all metadata but the model's own", edits.stripMetadata);
}

}  // namespace onnxslim::cli
