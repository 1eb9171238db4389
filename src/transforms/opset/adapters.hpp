#pragma once

#include "transforms/opset/conversion.hpp"

// Each adapter takes a node across one change of its operator; changes.cpp says which. The number is the new version.
namespace onnxslim::adapt {

void dropConsumedInputs(Conversion& c);
void concat4(Conversion& c);
void reshape5(Conversion& c);
void selu6(Conversion& c);
void broadcast7(Conversion& c);
void gemm7(Conversion& c);
void prelu7(Conversion& c);
void recurrent7(Conversion& c);
void batchNorm7(Conversion& c);
void dropout7(Conversion& c);

void batchNorm9(Conversion& c);
void upsample9(Conversion& c);
void upsample10(Conversion& c);
void dropout10(Conversion& c);
void slice10(Conversion& c);
void topK10(Conversion& c);
void clip11(Conversion& c);
void pad11(Conversion& c);
void resize11(Conversion& c);
void scatter11(Conversion& c);
void dropout12(Conversion& c);
void axesToInput(Conversion& c);
void erf13(Conversion& c);
void meanVarianceNorm13(Conversion& c);
void resize13(Conversion& c);
void softmax13(Conversion& c);
void split13(Conversion& c);
void batchNorm14(Conversion& c);
void roiAlign16(Conversion& c);
void resize18(Conversion& c);
void split18(Conversion& c);
void dft20(Conversion& c);
void gridSample20(Conversion& c);
void groupNorm21(Conversion& c);

/// Removes every output but the first, or refuses with `why` if one is read.
void keepFirstOutput(Conversion& c, const std::string& why);
/// As `take`, for an input that must be there even if the list is empty.
Value* takeList(Conversion& c, std::string_view name);

}  // namespace onnxslim::adapt
