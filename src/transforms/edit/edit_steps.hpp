#pragma once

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

/// Facts only ever get sharper, so those that rest on an old interface have to go.
void forgetFacts(Model& model);

}  // namespace onnxslim
