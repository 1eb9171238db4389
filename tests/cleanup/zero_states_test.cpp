#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string lstmFrom(const std::string& hidden, const std::string& cell) {
  return atOpset(17, R"(g (float[3,N,4] x, float[1,8,4] W, float[1,8,2] R) => (float[3,1,N,2] y)
    <int64[1] one = {1}, int64[1] two = {2}, float h0 = {)" +
                         hidden + "}, float c0 = {" + cell + R"(}> {
    n = Shape<start = 1, end = 2>(x)  s = Concat<axis = 0>(one, n, two)  h = Expand(h0, s)  c = Expand(c0, s)
    y = LSTM<hidden_size = 2>(x, W, R, "", "", h, c) })");
}

TEST(RemoveZeroState, DropsEachStateThatIsZero) {
  const Trials trials{.allowEmpty = false};
  expectRewrite(lstmFrom("0", "0"), {"LSTM"}, {}, trials);
  expectRewrite(lstmFrom("0", "0.5"), {"Shape", "Concat", "Expand", "LSTM"}, {}, trials);
  expectNoMatch(lstmFrom("1", "0.5"), "remove-zero-state", {}, trials);
}

}  // namespace
}  // namespace onnxslim::test
