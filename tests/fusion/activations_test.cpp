#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

TEST(FuseMish, AcceptsEitherOperandOrder) {
  expectRewrite(atOpset(18, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"),
                {"Mish"});
  expectRewrite(atOpset(18, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(x, t) }"),
                {"Mish"});
}

TEST(FuseMish, NeedsOpset18) {
  expectUnchanged(atOpset(17, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"));
}

TEST(FuseMish, DeclinesAnotherFactor) {
  expectUnchanged(
      atOpset(18, "g (float[N,8] x, float[N,8] z) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, z) }"));
}

TEST(FuseMish, DeclinesWhenAnIntermediateIsNeeded) {
  expectUnchanged(
      atOpset(18, "g (float[N,8] x) => (float[N,8] y, float[N,8] t) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"));
}

}  // namespace
}  // namespace onnxslim::test
