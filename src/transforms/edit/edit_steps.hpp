#pragma once

#include "infer/inference.hpp"
#include "transforms/edit/edits.hpp"

// What the files of the edits share.
namespace onnxslim {

/// Nothing unless it is a type that an endpoint may ask for.
std::optional<DataType> endpointTypeNamed(std::string_view name);
/// For messages.
std::string endpointTypeNames();

/// Gives the main graph these ports, where a list is not empty. The model's facts must be up to date.
/// Old inputs stay, after the new ones, whether or not anything reads them.
void cutGraph(Model& model, const std::vector<Endpoint>& inputs, const std::vector<Endpoint>& outputs);

/// The text as a plain number, with 1 for "true" and 0 for "false". Nothing if it is none.
std::optional<std::string> numberIn(std::string_view text);

/// Takes the inputs out of the interface, and puts constants in their place.
void fixInputs(Model& model, const std::vector<FixedInput>& inputs);

/// Puts the preprocessing before the model's image input. The model's facts must be up to date.
TransformResult takePictureBytes(Model& model, const ImageFormat& format);

void renamePorts(Model& model, const std::vector<Rename>& renames);

}  // namespace onnxslim
