#include <onnx/onnx_pb.h>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Flags : public CommandTest {
 protected:
  onnx::ModelProto load(const fs::path& name) const {
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(read(name)));
    return model;
  }
};

TEST_F(Flags, WithoutAnOutputReportsTheSameAndWritesNothing) {
  const Json dry = result("raw.onnx");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_TRUE(dry["path"].is_null());
  EXPECT_EQ(dry["ops"], R"({"Gemm": 1, "Relu": 1})"_json);
  EXPECT_EQ(run("raw.onnx slim.onnx"), 0);
  EXPECT_EQ(dry["bytes"], read("slim.onnx").size());
  EXPECT_TRUE(fails("raw.onnx", 0, "Nothing was written"));
  EXPECT_TRUE(fails("raw.onnx ''", 2, "a path is empty"));
}

TEST_F(Flags, FlagsStandAnywhereInAnySpelling) {
  ASSERT_EQ(run("raw.onnx first.onnx --input-shapes x:2,64 spare:2 --outputs sum y"), 0);
  for (const char* line : {"--input_shapes x:2,64 spare:2 --outputs sum y raw.onnx slim.onnx",
                           "raw.onnx --input-shape=x:2,64 --input-shapes spare:2 --out sum y slim.onnx"}) {
    EXPECT_EQ(run(line), 0) << printed;
    EXPECT_TRUE(read("slim.onnx") == read("first.onnx")) << line;
    fs::remove(folder / "slim.onnx");
  }
}

TEST_F(Flags, AListEndsAtAPathButNotAtANameThatExistsOnDisk) {
  EXPECT_EQ(shell("mkdir y in && cp raw.onnx in && \"$SLIM\" --outputs sum in out"), 0) << printed;
  EXPECT_EQ(load("out/raw.onnx").graph().output(0).name(), "sum");
  EXPECT_EQ(result("raw.onnx --outputs sum y")["outputs"].size(), 2);
  EXPECT_TRUE(fails("raw.onnx --input-shapes x:1, 64", 2, "--input-shapes: "));
  EXPECT_FALSE(exists("64"));
}

TEST_F(Flags, InputShapesAndDimsFixSizes) {
  EXPECT_EQ(result("raw.onnx --input-shapes x:3,64")["outputs"][0]["shape"], "[3, 32]"_json);
  EXPECT_EQ(result("raw.onnx --input-shapes x:rows,64")["inputs"][0]["shape"], R"(["rows", 64])"_json);
  EXPECT_EQ(result("raw.onnx --input-shapes x:-1,64")["inputs"][0]["shape"], R"(["batch", 64])"_json);
  const Json fixed = result("raw.onnx --dim batch=5");
  EXPECT_EQ(fixed["inputs"][0]["shape"], "[5, 64]"_json);
  EXPECT_EQ(fixed["inputs"][1]["shape"], "[5]"_json);
}

TEST_F(Flags, CutsAreCheckedAgainstTheCutModel) {
  const Json cut = result("raw.onnx slim.onnx --inputs product:fp16 --outputs sum:fp64 --dim batch=2 --model-check");
  EXPECT_EQ(cut["inputs"], R"([{"name": "product", "type": "float16", "shape": [2, 32]}])"_json);
  EXPECT_EQ(cut["outputs"], R"([{"name": "sum", "type": "float64", "shape": [2, 32]}])"_json);
  EXPECT_EQ(cut["ops"], R"({"Add": 1, "Cast": 2})"_json);
  EXPECT_EQ(cut["check"]["outputs"][0]["status"], "matches");
  EXPECT_EQ(checkerComplaint(folder / "slim.onnx"), "");
}

TEST_F(Flags, DropsUnusedInputsOnlyWhenAsked) {
  EXPECT_EQ(result("raw.onnx")["inputs"].size(), 2);
  const Json dropped = result("raw.onnx --drop-unused-inputs --model-check");
  EXPECT_EQ(dropped["inputs"].size(), 1);
  EXPECT_EQ(dropped["notes"], R"(["Inputs that nothing reads are removed: 'spare'."])"_json);
}

TEST_F(Flags, InlinesFunctions) {
  put("raw.onnx", R"(<opset_import: ["" : 17, "my" : 1]> g (float[2] x) => (float[2] y) { y = my.Wave(x) }
      <domain: "my", opset_import: ["" : 17]> Wave (a) => (b) { b = Sin(a) })");
  EXPECT_TRUE(result("raw.onnx --skip-optimizations inline-function")["ops"].contains("Wave"));
  EXPECT_EQ(result("raw.onnx --inline-functions --skip-optimizations inline-function")["ops"], R"({"Sin": 1})"_json);
}

TEST_F(Flags, StripsMetadata) {
  onnx::ModelProto model = load("raw.onnx");
  model.mutable_graph()->mutable_node(3)->set_doc_string("Traceback");
  writeFile(folder / "raw.onnx", model.SerializeAsString());
  EXPECT_EQ(run("raw.onnx kept.onnx --keep-metadata") + run("raw.onnx bare.onnx --strip-metadata"), 0);
  EXPECT_EQ(run("raw.onnx --keep-metadata --strip-metadata"), 2);
  EXPECT_THAT(read("kept.onnx"), HasSubstr("Traceback"));
  EXPECT_THAT(read("bare.onnx"), Not(HasSubstr("Traceback")));
}

TEST_F(Flags, TracesRewritesAndStopsAfterSome) {
  put("raw.onnx", "g (float[2] x) => (float[2] y) { a = Identity(x)  b = Identity(a)  y = Sin(b) }");
  EXPECT_EQ(result("raw.onnx --stop-after 1")["ops"], R"({"Identity": 1, "Sin": 1})"_json);
  EXPECT_EQ(run("raw.onnx --trace"), 0);
  EXPECT_THAT(printed, HasSubstr("#2 remove-no-op at Identity"));
  EXPECT_THAT(printed, HasSubstr("= Sin(x%0)\n  return y%"));
}

TEST_F(Flags, NoShapeInferKeepsShapeArithmeticAndWritesNoValueInfo) {
  put("raw.onnx", "g (float[2,3] x, float[6] v) => (float[2,3] y) { s = Shape(x)  r = Reshape(v, s)  y = Sin(r) }");
  EXPECT_FALSE(result("raw.onnx slim.onnx")["ops"].contains("Shape"));
  EXPECT_EQ(load("slim.onnx").graph().value_info_size(), 1);
  EXPECT_EQ(run("slim.onnx slim.onnx --no-shape-infer"), 0);
  EXPECT_EQ(load("slim.onnx").graph().value_info_size(), 0);
  EXPECT_TRUE(result("raw.onnx --no-shape-infer")["ops"].contains("Shape"));
}

TEST_F(Flags, SkipsByOurNamesAndByOnnxslims) {
  for (const char* skip :
       {"--skip-fusion-patterns FusionGemm", "--skip-fusion-patterns FusionGemmAdd,fuse_matmul_add",
        "--skip-optimizations graph_fusion", "--skip-optimization fuse-matmul-add fuse-gemm-affine"}) {
    EXPECT_EQ(result("raw.onnx " + std::string(skip))["ops"], R"({"Add": 1, "MatMul": 1, "Relu": 1})"_json) << skip;
  }
  put("raw.onnx", R"(g (float[2] x) => (float[2] y) <float[2] c = {1, 2}, float[2] d = {1, 2}> {
      i = Identity(x)  a = Sin(i)  b = Sin(i)  f = Cos(c)  y = Sum(a, b, f, c, d) })");
  for (const auto& [group, rule] :
       {std::pair("constant_folding", "fold-constant"), std::pair("dead_node_elimination", "remove-no-op"),
        std::pair("subexpression_elimination", "merge-common-subexpression"),
        std::pair("weight_tying", "share-constant")}) {
    EXPECT_TRUE(result("raw.onnx")["rewrites"].contains(rule)) << rule;
    EXPECT_FALSE(result("raw.onnx --skip-optimizations " + std::string(group))["rewrites"].contains(rule)) << rule;
  }
}

TEST_F(Flags, TakesEveryPatternOfOnnxslimAndListsIt) {
  std::istringstream names(
      "EliminationConcat EliminationReshape EliminationReshapeAs EliminationSlice EliminationTranspose "
      "EliminationTransposeViewTranspose EliminationUnsqueeze EliminationTransposeAsReshape FusionConcatReshape "
      "FusionConvAdd FusionConvTransposeAdd FusionConvBN FusionConvTransposeBN FusionConvMul FusionConvTransposeMul "
      "FusionGelu FusionGemm FusionGemmMul FusionGemmAdd FusionPadConv FusionReduce fuse-attention weight_tying");
  EXPECT_EQ(run("raw.onnx --skip-fusion-patterns " + names.str()), 0) << printed;
  EXPECT_EQ(run("--list-passes"), 0);
  for (std::string name; names >> name;) EXPECT_TRUE(says(name));
}

TEST_F(Flags, SizeThresholdBoundsFolding) {
  put("raw.onnx", "g () => (float[?] y) <int64[1] n = {10000}> { y = ConstantOfShape(n) }");
  EXPECT_FALSE(result("raw.onnx --size-threshold 40kB")["ops"].contains("ConstantOfShape"));
  EXPECT_TRUE(result("raw.onnx --size-threshold 39999")["ops"].contains("ConstantOfShape"));
}

TEST_F(Flags, AWrongNameGetsTheNearestRightOnes) {
  EXPECT_TRUE(fails("raw.onnx slim.onnx --skip-fusion-patterns FusionGem", 2, "did you mean 'FusionGemm'"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --max-node 3", 2, "did you mean '--max-nodes'"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --overwrite-input-shape x:1,64", 2, "here it is --input-shapes"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --outputs prodcut", 1, "did you mean 'product'"));
  EXPECT_TRUE(says("cannot edit 'raw.onnx'"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --dim batsh=1", 1, "did you mean 'batch'"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --outputs --quiet", 2, "--outputs needs NAME"));
  EXPECT_FALSE(exists("slim.onnx"));
}

TEST_F(Flags, AModelThatCanOnlyBeCopiedRefusesChanges) {
  put("raw.onnx", R"(<opset_import: ["" : 99]> g (float[n] x) => (float[n] y) { y = Sin(x) })");
  for (const char* flag : {"--opset 18", "--dim n=1", "--input-shapes x:1", "--inputs x", "--outputs y", "--dtype fp16",
                           "--inline-functions", "--drop-unused-inputs", "--analyze"}) {
    EXPECT_TRUE(fails("raw.onnx slim.onnx " + std::string(flag), 1, "opset 99"));
    EXPECT_FALSE(exists("slim.onnx"));
  }
  EXPECT_TRUE(fails("raw.onnx slim.onnx --opset 99", 0, "copied without slimming"));
}

TEST_F(Flags, ShortVIsTheVersion) { EXPECT_TRUE(fails("-v", 0, "onnxslim-cpp " + std::string(version()))); }

TEST_F(Flags, OneDashStartsOnlyAShortFlag) {
  EXPECT_TRUE(fails("raw.onnx slim.onnx -verbose", 2, "did you mean '--verbose'"));
  for (const std::string jobs : {"-j 2", "-j2", "-j=2"}) EXPECT_EQ(run("-q " + jobs + " raw.onnx"), 0) << printed;
}

TEST_F(Flags, PathsAreTakenAsTheyAre) {
  put("[in]/a.onnx", kLayer);
  EXPECT_EQ(run("'[in]' '[a,b]'") + run("raw.onnx ++"), 0) << printed;
  EXPECT_TRUE(exists("[a,b]/a.onnx") && exists("++"));
}

TEST_F(Flags, FlagsThatDoNotGoTogether) {
  EXPECT_TRUE(fails("raw.onnx --dump-to-disk", 2, "needs --inspect"));
  EXPECT_TRUE(fails("raw.onnx --max-growth 1%", 2, "needs --baseline"));
  EXPECT_TRUE(fails("--compare raw.onnx raw.onnx --opset 18", 2, "--compare excludes --opset"));
  EXPECT_TRUE(fails("--inspect", 2, "a model is required"));
  EXPECT_TRUE(fails("--inspect raw.onnx --opset 18", 0, "--opset has no effect with --inspect"));
}

}  // namespace
}  // namespace onnxslim::test
