#pragma once

#include "fusion/attention/block.hpp"

// What a mask provably holds for a query and a key, from the distance between the two alone.
namespace onnxslim::attention {

/// The queries stand for the last of the keys.
struct Grid {
  Dim queries;
  Dim keys;
  const Prover& prover;
  Model& model;
};

/// Whether no query sees a key that comes after it.
bool hidesFuture(const std::vector<Step>& steps, const Grid& grid);

/// The fewest keys, its own included, beyond which no query looks back. Nothing if there is no such limit.
std::optional<int64_t> windowOf(const std::vector<Step>& steps, const Grid& grid);

/// Whether the addend is 0 for each key up to the query's own.
bool isZeroUpToOwnKey(const Value& addend, const Grid& grid);

/// Whether the addend hides a key up to the query's own if that input is 0.
bool hidesWhereZero(const Value& addend, const Value& input, const Grid& grid);

/// The one input of two axes and of no float type whose numbers go into these values, which may be null. Null if there
/// is no such input, or several.
Value* inputBehindMask(const Values& values);

}  // namespace onnxslim::attention
