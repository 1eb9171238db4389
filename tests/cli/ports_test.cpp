#include <fstream>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

class PortFlags : public CommandTest {
 protected:
  PortFlags() {
    put("rates.onnx", R"(g (float[2] x, int64 rate) => (float[2] y) <int64 wide = {16000}> {
        isWide = Equal(rate, wide)
        y = If(isWide) <then_branch = t () => (float[2] a) { a = Neg(x) },
                        else_branch = e () => (float[2] b) { b = Abs(x) }> })");
  }
};

TEST_F(PortFlags, FixInputRemovesTheOtherBranch) {
  const Json wide = result("rates.onnx --fix-input rate=16000 --model-check");
  EXPECT_EQ(wide["ops"], (Json{{"Neg", 1}}));
  EXPECT_EQ(wide["inputs"].size(), 1);
  EXPECT_EQ(result("rates.onnx --fix-input rate=8e3")["ops"], (Json{{"Abs", 1}}));
}

TEST_F(PortFlags, FixInputReadsAnArray) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n";
  const std::string oneAndTwo("\0\0\x80\x3f\0\0\0\x40", 8);
  std::ofstream(folder / "x.npy") << "\x93NUMPY\x01" << '\0' << static_cast<char>(header.size()) << '\0' << header
                                  << oneAndTwo;
  ASSERT_EQ(run("rates.onnx out.onnx --fix-input x=x.npy rate=16000"), 0) << printed;
  EXPECT_EQ(Session::ofFile(folder / "out.onnx").run({}, {"y"})[0][0].numbers(), (std::vector<double>{-1, -2}));
}

TEST_F(PortFlags, FixInputRefusesWhatDoesNotFit) {
  EXPECT_TRUE(fails("rates.onnx --fix-input rates=1", 1, "did you mean 'rate'"));
  EXPECT_TRUE(fails("rates.onnx --fix-input rate=0.5", 1, "takes int64, which cannot hold '0.5'"));
  EXPECT_TRUE(fails("rates.onnx --fix-input rate=1 rate=2", 1, "'rate' is given twice"));
  EXPECT_TRUE(fails("rates.onnx --fix-input x=absent.npy", 1, "absent.npy"));
  EXPECT_TRUE(fails("raw.onnx --fix-input spare=1", 1, "has a dynamic dim"));
  EXPECT_TRUE(fails("rates.onnx --fix-input rate", 2, "--fix-input"));
}

TEST_F(PortFlags, RenameMaySwapNames) {
  const Json renamed = result("rates.onnx --rename x=y y=x rate=a --model-check");
  EXPECT_EQ(renamed["inputs"][0]["name"], "y");
  EXPECT_EQ(renamed["inputs"][1]["name"], "a");
  EXPECT_EQ(renamed["outputs"][0]["name"], "x");
  ASSERT_EQ(run("rates.onnx out.onnx --rename x=isWide rate=a"), 0) << printed;  // names of inner values
  EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
  EXPECT_TRUE(fails("rates.onnx --rename x=rate", 1, "would both be named 'rate'"));
  EXPECT_TRUE(fails("rates.onnx --rename isWide=z", 1, "no input or output named 'isWide'"));
}

TEST_F(PortFlags, ApplyToTheModelsOfAFolderThatHaveTheName) {
  ASSERT_EQ(shell("mkdir in; mv raw.onnx rates.onnx in"), 0);
  ASSERT_EQ(run("in out --fix-input rate=16000 --rename spare=unused"), 0) << printed;
  EXPECT_EQ(result("--inspect out/rates.onnx")["inputs"].size(), 1);
  EXPECT_EQ(result("--inspect out/raw.onnx")["inputs"][1]["name"], "unused");
  EXPECT_TRUE(fails("in out --rename absent=z", 1, "has an input or output named 'absent'"));
}

TEST_F(PortFlags, AConverterIsToldWhatIsInItsWay) {
  EXPECT_TRUE(fails("rates.onnx --target opencv", 0, "Still in the way of OpenCV 4.10: 1 If."));
  EXPECT_TRUE(fails("rates.onnx --target opencv --fix-input rate=1", 0, "No operator is known to be in the way"));
}

}  // namespace
}  // namespace onnxslim::test
