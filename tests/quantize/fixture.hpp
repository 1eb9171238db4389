#pragma once

#include "cli/command.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim::test {

class QuantizeTest : public CommandTest {
 protected:
  /// Quantizes raw.onnx into out.onnx under the check, which runs it at both of the runtime's levels.
  Report quantized(const std::string& graph, Options options) {
    put("raw.onnx", graph);
    options.verifyPasses = true;
    if (!options.check) options.check.emplace();
    Report outcome = slim(folder / "raw.onnx", folder / "out.onnx", options);
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    EXPECT_EQ(outcome.before.inputs.size(), outcome.after.inputs.size());
    return outcome;
  }

  static Options at(Quantization type, Target target = Target::Onnx) {
    Options options{.target = target};
    options.quantize.type = type;
    return options;
  }

  static double cosineOf(const Report& outcome) { return outcome.loss.value().outputs.at(0).cosine.value(); }

  static uint64_t count(const Report& outcome, const std::string& op) {
    return outcome.after.ops.contains(op) ? outcome.after.ops.at(op) : 0;
  }
};

/// Two layers of different sizes.
constexpr const char* kTwoLayers = R"(g (float[N,64] x, float[64,128] A, float[128,32] B) => (float[N,32] y) {
    a = MatMul(x, A)  t = Tanh(a)  y = MatMul(t, B) })";

}  // namespace onnxslim::test
