#pragma once

#include "transforms/opset/conversion.hpp"

// Each takes a node back across one change of its operator; changes.cpp says which. The number is the version it
// leaves. Attributes that the older version lacks, and types that it does not take, are dealt with for all of them.
namespace onnxslim::revert {

void dropout12(Conversion& c);
void pow12(Conversion& c);
void axesToAttribute(Conversion& c);
void quantize13(Conversion& c);
void resize13(Conversion& c);
void softmax13(Conversion& c);
void split13(Conversion& c);
void reshape14(Conversion& c);
void shape15(Conversion& c);
void roiAlign16(Conversion& c);
void dropUnitDilations(Conversion& c);
void pad18(Conversion& c);
void resize18(Conversion& c);
void scatter18(Conversion& c);
void split18(Conversion& c);
void averagePool19(Conversion& c);
void saturate19(Conversion& c);
void roundMode24(Conversion& c);
void mod28(Conversion& c);
void widenIndices(Conversion& c);
void gemm29(Conversion& c);
void scatterElements29(Conversion& c);
void scatterNd29(Conversion& c);
void pad19(Conversion& c);
void resize19(Conversion& c);
void dft20(Conversion& c);
void gridSample20(Conversion& c);
void quantize21(Conversion& c);
void pool22(Conversion& c);

}  // namespace onnxslim::revert
