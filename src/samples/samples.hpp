#pragma once

#include <set>

#include "ir/model.hpp"
#include "runtime/runtime.hpp"
#include "samples/given_inputs.hpp"

namespace onnxslim {

using InputSet = std::vector<NamedTensor>;
/// The tensors of each output.
using Outputs = std::vector<std::vector<Tensor>>;

/// A set of inputs on which a model runs, and its outputs for them.
struct Sample {
  InputSet inputs;
  Outputs outputs;
  /// Input axes of one name differ in size.
  bool splitsNamesakes = false;
};

struct Samples {
  std::vector<Sample> kept;
  /// For each set that the model could not run, its shapes and the reason.
  std::vector<std::string> dropped;
  /// The dynamic dims that have the same size in all kept sets, as in "'batch' = 1".
  std::vector<std::string> unvariedDims;
  /// The inputs that the model compares with a constant.
  std::set<std::string> comparedInputs;
};

/// Throws RuntimeFailure if the model cannot run the inputs.
using Runner = std::function<Outputs(const InputSet&)>;

/// Padding on the left hides every key from a causal model's first queries. What they give depends on the precision.
/// Where such rows are included, so are sets in which axes of one name differ.
enum class MaskedRows : uint8_t { Included, Avoided };

/// Adapts a set to what another model takes. False if it cannot.
using Fitter = std::function<bool(InputSet&)>;

/// Searches for several seeded input sets of different sizes that `run` takes. The model must have been inferred.
/// No batch and no sequence is empty, but a cache may be. Each dynamic dim gets two sizes if the model allows it.
Samples findSamples(Model& model, const GivenInputs& given, const Runner& run, MaskedRows rows = MaskedRows::Included,
                    const Fitter& fit = {});

/// Sets of usual sizes that `run` takes, with a batch of 1, and each with new numbers. There are fewer if they are
/// large. Throws RuntimeFailure if it takes none.
std::vector<InputSet> makeFreshSets(Model& model, const GivenInputs& given, const Runner& run, size_t most,
                                    unsigned seed);

/// As in "ids 2x7, mask 2x12". Safe to print.
std::string describe(const InputSet& inputs);

}  // namespace onnxslim
