#pragma once

#include "target/faults.hpp"

// Where each fault strikes. The table in faults.cpp says what goes wrong there.
namespace onnxslim {

// onnxruntime_faults.cpp
bool endsDroppedCast(const Reading& read);
bool startsCapturedRoundTrip(const Reading& read);
bool followsComputedReshape(const Reading& read);
bool multipliesMovedBatch(const Reading& read);
bool scalesNormOfOtherType(const Reading& read);
bool addsConvThatIsOutput(const Reading& read);
bool reshapesInt8ForGemm(const Reading& read);
bool takesSolvedTarget(const Reading& read);
bool computesWithNothing(const Reading& read);
bool multipliesByIntegerReciprocal(const Reading& read);
bool mayBeEmptyGeluBias(const Reading& read);
bool addsNamesakesBeforeNorm(const Node& node);
Ints emptiedAxes(const Node& expand);
bool expandsToNothing(const Node& node);
bool misnamesAxis(const Node& node);
bool slicesBackToLargest(const Node& node);
/// Whether the optimizer may find that the node gives this operand unchanged, and remove the node.
bool passesUnchanged(const Node& node, size_t index);

// onnxruntime_pairs.cpp
bool misreadsDequantized(const Reading& read);
bool carriesInt8Pair(const Reading& read);
bool roundsActivations(const Reading& read);
/// Whether it is a product of the kind that `roundsActivations` is about, but may stay in floats.
bool mayBeSpared(const Node& product);
/// Whether the optimizer fails if it repeats the pair that ends in this value.
bool failsIfCarried(const Value& value);

// onnxruntime_kernels.cpp
bool sharesTrainedStatistic(const Reading& read);
bool measuresReductionFromEnd(const Reading& read);
bool maySharePartOfBias(const Reading& read);
bool reducesFromEnd(const Node& node);
bool averagesUnevenPadding(const Node& node);
bool packsWithoutScales(const Reading& read);
bool givesCacheWithoutPast(const Node& node);
bool sharesSkipAcrossBatch(const Node& node);
bool multipliesByteBlocks(const Node& node);
bool dequantizesAtOpset28(const Node& node);
bool normalizesAtOpset22(const Node& node);
bool reducesScatterInHalf(const Node& node);
bool hasOddHalfValueHeads(const Node& node);
bool groupsMergedHalfHeads(const Node& node);
bool isStandardAttention(const Node& node);
bool capsMaskedScores(const Node& node);
bool biasesSkipRmsNorm(const Node& node);

// converter_faults.cpp
bool startsLoopWithNothing(const Reading& read);
bool transposesTooManyAxes(const Node& node);
bool computesOnTooManyAxes(const Node& node);
bool slicesWithSteps(const Node& node);
bool readsConstantBooleans(const Node& node);
bool isGruWithoutState(const Node& node);
bool recursOverComputedLengths(const Node& node);
bool gathersBytes(const Node& node);
bool isHalfGemm(const Node& node);
bool dequantizesToHalf(const Node& node);
bool dequantizesBlocksOrNibbles(const Node& node);
bool quantizesAsymmetrically(const Node& node);
bool dequantizesShortBlock(const Node& node);

}  // namespace onnxslim
