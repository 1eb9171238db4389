#pragma once

#include "ir/graph.hpp"
#include "samples/given_inputs.hpp"

// Input axes that share a name. Runtimes let them differ, as where one query meets five documents.
namespace onnxslim {

/// Whether two axes of one name differ in these shapes of the graph's inputs.
bool splitsNamesakes(const Graph& graph, const std::vector<Ints>& shapes);

/// A few variations of the shapes: an axis that has a namesake is 1, so that it broadcasts, or longer, so that it is
/// cut. The axes that must equal it change with it. The graph must have been inferred.
std::vector<std::vector<Ints>> withOneNamesakeChanged(const Graph& graph, const std::vector<Ints>& shapes,
                                                      const GivenInputs& given);

}  // namespace onnxslim
