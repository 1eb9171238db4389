// The table of faults. tests/cleanup/faults_test.cpp has a tiny model for each row.
#include "target/faults.hpp"

#include <algorithm>

#include "target/detectors.hpp"

namespace onnxslim {
namespace {

/// For a fault of a whole node, which an equal operand neither brings nor cures.
template <bool (*Test)(const Node&)>
bool at(const Reading& read) {
  return read.index == 0 && &read.operand == read.node.input(0) && Test(read.node);
}

using enum Remedy;
constexpr Target kOrt = Target::OnnxRuntime;
constexpr Target kWeb = Target::TransformersJs;

// clang-format off
constexpr auto kFaults = std::to_array<Fault>({
    {"dropped-cast", kOrt, {1, 23}, endsDroppedCast, Veto,
     "ONNX Runtime would drop one of two Cast nodes that then meet"},
    {"captured-round-trip", kOrt, {1, 32}, startsCapturedRoundTrip, Copy,
     "it removes casts that lead back to an input's type, and forgets the subgraphs that read them", {}, 0, true},
    {"overwritten-statistics", kOrt, {1, 32}, sharesTrainedStatistic, OwnStatistics,
     "a BatchNormalization in training mode writes over its mean and variance", {}, 0, true},
    {"moved-pair", kOrt, {1, 32}, misreadsDequantized, Copy,
     "it moves a Quantize/Dequantize pair into a subgraph or past an old Slice, or merges it with one of another scale"},
    {"rounded-activations", kOrt, {1, 32}, roundsActivations, CopyIfSpared,
     "it rounds the input of a product to 8 bits if the weight is dequantized"},
    {"repeated-int8-pair", kOrt, {1, 32}, carriesInt8Pair, AddPair,
     "on x86, it repeats an int8 pair after a node that moves data, and then rejects its own graph"},
    {"reshaped-int8-pair", kOrt, {1, 32}, reshapesInt8ForGemm, Copy,
     "it does the same after the Reshape that it adds to make a Gemm of a MatMul and an Add"},
    {"fused-reshapes", kOrt, {1, 26}, followsComputedReshape, Copy,
     "it fails to load after fusing a Reshape that has a computed target with the next reshaping node"},
    {"fused-transpose", kOrt, {1, 32}, multipliesMovedBatch, Copy,
     "it crashes on a MatMul of a transposed batch that is cast or in fp16, if the other operand has another rank"},
    {"fused-mixed-norm", kOrt, {1, 32}, scalesNormOfOtherType, Copy,
     "it fails to load after fusing a layer norm whose input and scale have different types", {}, 17},
    {"fused-conv-output", kOrt, {1, 32}, addsConvThatIsOutput, Copy,
     "it loses an output that comes from a Conv with a bias and is also added to another Conv"},
    {"integer-reciprocal", kOrt, {1, 32}, multipliesByIntegerReciprocal, Copy,
     "it turns `(1 / x) * y` into `y / x`, though integers are truncated"},
    {"solved-target", kOrt, {1, 32}, takesSolvedTarget, HideTarget,
     "it puts -1 in the place of the only computed size of a target, which fails if a copied size is 0"},
    {"empty-arithmetic", kOrt, {1, 26}, computesWithNothing, OtherArithmetic,
     "it drops arithmetic on an empty constant, and with it an output or a broadcast"},
    {"empty-gelu-bias", kOrt, {1, 26}, mayBeEmptyGeluBias, OtherArithmetic,
     "it makes a vector that is added before a Gelu its bias, and divides by that vector's length"},
    {"namesake-skip", kOrt, {1, 32}, at<addsNamesakesBeforeNorm>, OtherArithmetic,
     "it fuses an Add with a layer norm if the ports' names for the sizes are equal, and then cannot broadcast"},
    {"emptying-expand", kOrt, {1, 32}, at<expandsToNothing>, SliceFirst,
     "it drops an Expand that makes no axis longer, even if it takes one from 1 to 0"},
    {"backward-slice", kOrt, {1, 32}, at<slicesBackToLargest>, EndAtStart,
     "it runs a backward Slice that ends at the largest integer to the start, but infers it as empty"},
    {"dequantize-28", kOrt, {1, 32}, at<dequantizesAtOpset28>, Veto,
     "ONNX Runtime has no DequantizeLinear at this opset", {}, 0, true},
    {"packed-without-scales", kOrt, {1, 32}, packsWithoutScales, Veto,
     "with its optimizer off, ONNX Runtime would pack the constant weight before it has the scales", {}, 0, true},
    {"half-scatter", kOrt, {1, 32}, at<reducesScatterInHalf>, Veto,
     "ONNX Runtime loads a scatter with a reduction in fp16, and then fails to run it", {}, 0, true},
    {"half-value-heads", kOrt, {1, 32}, at<hasOddHalfValueHeads>, Veto,
     "on Arm, ONNX Runtime gets fp16 wrong if the head size of V is an odd multiple of 4"},
    {"half-grouped-heads", kOrt, {1, 24}, at<groupsMergedHalfHeads>, Veto,
     "ONNX Runtime 1.24 gets fp16 wrong for grouped heads in 3-D operands"},
    {"lp-normalization-22", kOrt, {1, 24}, at<normalizesAtOpset22>, Veto,
     "ONNX Runtime 1.24 has no LpNormalization at this opset"},
    {"miscounted-padding", kOrt, {1, 24}, at<averagesUnevenPadding>, PadFirst,
     "ONNX Runtime 1.24 would miscount the padding"},
    {"unreduced-axis", kOrt, {1, 24}, at<reducesFromEnd>, CountFromFront,
     "it leaves an empty axis unreduced if that counts from the end"},
    {"unreduced-shape", kOrt, {1, 24}, measuresReductionFromEnd, Ask,
     "a later broadcast hides such an unreduced axis, but a Shape does not"},
    // These give wrong numbers in silence. Their reason is what the report says that a release is needed for.
    {"capped-mask", kOrt, {1, 26}, at<capsMaskedScores>, RaiseIrVersion,
     "the standard Attention with a softcap and a mask", {1, 27}},
    {"early-attention", kOrt, {1, 23}, at<isStandardAttention>, RaiseIrVersion,
     "the standard Attention", {1, 24}},
    {"shared-attention-bias", kOrt, {1, 21}, maySharePartOfBias, ExpandBias,
     "an attention with a mask or a bias that its heads or its batch may share", {1, 21, 1}},
    {"rms-norm-bias", kOrt, {1, 19}, at<biasesSkipRmsNorm>, Veto,
     "SkipSimplifiedLayerNormalization with a bias", {1, 20}},

    // WebGPU, by the release of ONNX Runtime. What its JS kernels do was only read.
    {"webgpu-rms-norm-bias", kWeb, {1, 25}, at<biasesSkipRmsNorm>, Lower, "with a bias, which WebGPU misreads"},
    {"webgpu-lone-present", kWeb, {1, 27}, at<givesCacheWithoutPast>, Lower,
     "with present outputs and no past, which WebGPU fills wrongly"},
    {"js-shared-skip", kWeb, {1, 22}, at<sharesSkipAcrossBatch>, Lower,
     "with a skip that the batch shares, which the JS kernels misread"},
    {"js-byte-blocks", kWeb, {1, 22}, at<multipliesByteBlocks>, Lower, "of 8 bits"},
    {"js-blocks", kWeb, {1, 22}, at<dequantizesBlocksOrNibbles>, Lower, "in blocks or of 4 bits"},

    {"tract-lengths", Target::Tract, {0, 23}, at<recursOverComputedLengths>, Lower,
     "with sequence lengths that are not constant"},
    {"tract-half-gemm", Target::Tract, {0, 23}, at<isHalfGemm>, Lower, "in float16"},
    {"tract-half-scales", Target::Tract, {0, 23}, at<dequantizesToHalf>, Lower, "with float16 scales"},
    {"tract-blocks", Target::Tract, {0, 23}, at<dequantizesBlocksOrNibbles>, Lower, "in blocks or of 4 bits"},
    {"mnn-blocks", Target::Mnn, {3, 6}, at<dequantizesBlocksOrNibbles>, Lower, "in blocks or of 4 bits"},
    {"opencv-blocks", Target::OpenCv, {4, 10}, at<dequantizesBlocksOrNibbles>, Lower, "in blocks or of 4 bits"},
    {"opencv-booleans", Target::OpenCv, {4, 10}, at<readsConstantBooleans>, Lower, "with a constant of booleans"},
    {"opencv-gru", Target::OpenCv, {4, 10}, at<isGruWithoutState>, Lower, "without a first state"},
    {"openvino-short-block", Target::OpenVino, {2026, 5}, at<dequantizesShortBlock>, Lower, "with a short last block"},
    {"openvino-loop-state", Target::OpenVino, {2026, 5}, startsLoopWithNothing, Veto,
     "OpenVINO takes no empty constant as the state of a Loop"},
    {"tensorrt-asymmetric", Target::TensorRt, {10, 1}, at<quantizesAsymmetrically>, Lower,
     "that is not symmetric int8 with positive scales"},
    {"tensorrt-blocks", Target::TensorRt, {10, 1}, at<dequantizesBlocksOrNibbles>, Lower, "in blocks or of 4 bits"},
    {"tensorrt-byte-table", Target::TensorRt, {10, 1}, at<gathersBytes>, Lower, "from a table of 8-bit integers"},
    {"ncnn-transpose", Target::Ncnn, {20261020}, at<transposesTooManyAxes>, Lower,
     "of more than 4 axes beside the batch"},
    {"ncnn-axes", Target::Ncnn, {20261020}, at<computesOnTooManyAxes>, Lower, "on more than 4 axes beside the batch"},
    {"ncnn-steps", Target::Ncnn, {20261020}, at<slicesWithSteps>, Lower, "with a step above 1"},
    {"ncnn-byte-table", Target::Ncnn, {20261020}, at<gathersBytes>, Lower, "from a table of 8-bit integers"},
});
// clang-format on

}  // namespace

bool Fault::strikesAt(const Node& node) const {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr && strikes({node, i, *node.input(i)})) return true;
  }
  return false;
}

std::span<const Fault> allFaults() { return kFaults; }

std::vector<Fault> faultsOf(Target consumer) {
  std::vector<Fault> faults;
  std::ranges::copy_if(kFaults, std::back_inserter(faults),
                       [&](const Fault& fault) { return fault.consumer == consumer || fault.misleadsCheck; });
  return faults;
}

}  // namespace onnxslim
