#include <random>

#include "io/fixtures.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

class Damaged : public testing::Test {
 protected:
  std::string failureOn(const std::string& bytes) const {
    writeFile(folder / "raw.onnx", bytes);
    return failureOf(folder / "raw.onnx", folder / "slim.onnx", {.force = true});
  }

  void expectRefused(const std::string& bytes, const std::string& cause) const {
    writeFile(folder / "slim.onnx", "precious");
    const std::string message = failureOn(bytes);
    EXPECT_TRUE(mentions(message, cause));
    EXPECT_TRUE(mentions(message, "raw.onnx"));
    EXPECT_TRUE(readFile(folder / "slim.onnx") == "precious");
    EXPECT_EQ(filesUnder(folder.path()), (Names{"raw.onnx", "slim.onnx"}));
  }

  void expectRefused(const std::string& cause) const { expectRefused(model.SerializeAsString(), cause); }
  onnx::TensorProto& weight() { return *model.mutable_graph()->mutable_initializer(0); }

  TempDir folder;
  onnx::ModelProto model = twoLayers();
};

std::string withNodes(const std::string& nodes) {
  return encodeText(atOpset(17, "g (float[2] x, bool c) => (float[2] y) {" + nodes + "}"));
}

/// `levels` graphs, the main one included.
std::string nested(int levels) {
  auto model = parseText(atOpset(17, R"(g (float[2] x, bool c) => (float[2] y) { y = If(c) <
      then_branch = t () => (float[2] a) { a = Sin(x) }, else_branch = e () => (float[2] b) { b = Cos(x) }> })"));
  const onnx::NodeProto choice = model.graph().node(0);
  onnx::NodeProto* node = model.mutable_graph()->mutable_node(0);
  for (int level = 2; level < levels; ++level) {
    onnx::GraphProto& branch = *node->mutable_attribute(0)->mutable_g();
    node = branch.mutable_node(0);
    *node = choice;
    node->set_output(0, "y" + std::to_string(level));
    branch.mutable_output(0)->set_name(node->output(0));
  }
  return model.SerializeAsString();
}

TEST_F(Damaged, OtherKindsOfFile) {
  expectRefused("", "is empty");
  expectRefused("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer");
  expectRefused("PK\x03\x04 data.pkl", "zip archive");
  expectRefused("<!DOCTYPE html><title>404</title>", "web page");
  expectRefused(R"({"architectures": []})", "not an ONNX model");
  expectRefused("\x89PNG\r\n\x1a\n", "not an ONNX model");
  expectRefused("\x80\x04\x95 a pickle", "not an ONNX model");
  expectRefused(weight().SerializeAsString(), "not an ONNX model");
}

TEST_F(Damaged, NoFile) {
  EXPECT_TRUE(mentions(failureOf(folder / "absent.onnx", folder / "slim.onnx"), "absent.onnx': No such file"));
  EXPECT_TRUE(mentions(failureOf(folder.path(), folder / "slim.onnx"), "is a folder"));
}

TEST_F(Damaged, TruncatedAnywhere) {
  const std::string whole = model.SerializeAsString();
  expectRefused(whole.substr(0, whole.size() / 2), "truncated");
  const std::string small = withNodes("k = Constant<value = float[2] {1, 2}>()  y = Add(x, k)");
  for (size_t size = 0; size < small.size(); ++size) EXPECT_NE(failureOn(small.substr(0, size)), "") << size;
}

TEST_F(Damaged, TensorDataOfTheWrongSize) {
  weight().mutable_raw_data()->pop_back();
  expectRefused("'A' holds 16383 bytes, but its dims need 16384");
  weight().clear_raw_data();
  weight().add_float_data(1);
  expectRefused("'A' holds fewer elements");
  weight().clear_dims();
  weight().set_data_type(onnx::TensorProto::INT64);
  weight().add_int64_data(1);
  weight().add_int64_data(2);
  expectRefused("'A' holds more elements");
}

TEST_F(Damaged, SizesThatOverflow) {
  weight().set_dims(0, int64_t{1} << 62);  // times 64 wraps round to 0
  weight().set_raw_data("");
  expectRefused("overflows");
  weight().set_dims(0, -64);
  expectRefused("negative dim");
  expectRefused("\x08\x07\x3A\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01", "runs past its end");
}

TEST_F(Damaged, BrokenWiring) {
  expectRefused(withNodes("a = Add(x, y)  y = Relu(a)"), "cycle");
  expectRefused(withNodes(R"(y = If(c) <then_branch = t () => (float[2] a) { a = Sin(y) },
                                        else_branch = e () => (float[2] b) { b = Cos(x) }>)"),
                "cycle");
  expectRefused(withNodes("y = Add(x, ghost)"), "'ghost', which nothing defines");
  expectRefused(withNodes("z = Relu(x)"), "'y', which nothing defines");
  expectRefused(withNodes("y = Relu(x)  y = Sin(x)"), "'y' is defined twice");
}

TEST_F(Damaged, NestingPastTheLimit) {
  EXPECT_EQ(failureOn(nested(32)), "");
  expectRefused(nested(33), "nested more than 32 deep");
}

TEST_F(Damaged, ANameCannotDriveTheTerminal) {
  model.mutable_graph()->mutable_node(0)->set_input(0, "\033[2J");
  expectRefused("'\\x1b[2J'");
}

TEST_F(Damaged, ChangedBytesGiveAModelOrAnError) {
  const std::string whole = encodeText(atOpset(17, R"(
      g (float[N,1,3,3] x, bool c, float[2,1,2,2] W, float[2] S, float[2] Var) => (float[?,?] y)
      <int64[8] pads = {0,0,1,1,0,0,1,1}, int64[1] one = {1}, int64[1] rest = {-1}, int64[1] zero = {0}> {
        p = Pad(x, pads)  v = Conv<strides = [1, 1]>(p, W)  n = BatchNormalization(v, S, S, S, Var)
        s = Shape(n)  b = Slice(s, zero, one)  target = Concat<axis = 0>(b, rest)  f = Reshape(n, target)
        y = If(c) <then_branch = t () => (float[?,?] a) { a = Transpose<perm = [1, 0]>(f) },
                   else_branch = e () => (float[?,?] z) { k = Gather(S, one)  z = Mul(f, k) }> })"));
  std::mt19937 random(3);
  int refused = 0;
  constexpr int kTries = 1500;
  for (int i = 0; i < kTries; ++i) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(i % 2 == 0 ? random() % 8 : random());
    refused += failureOn(bytes).empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kTries);
}

}  // namespace
}  // namespace onnxslim::test
