#include <fstream>

#include "io/file_layout.hpp"
#include "io/fixtures.hpp"
#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

class ExternalData : public testing::Test {
 protected:
  onnx::TensorProto& weight(int index) { return *model.mutable_graph()->mutable_initializer(index); }

  void expectSlims(const fs::path& input, const std::string& dataName = "slim.onnx.data") {
    const Names before = filesUnder(in.path());
    const Report report = slim(input, out / "slim.onnx");
    EXPECT_EQ(filesUnder(in.path()), before);
    EXPECT_EQ(filesUnder(out.path()), (Names{"slim.onnx", dataName}));
    EXPECT_TRUE(weightsIn(out / "slim.onnx") == weightsOf(twoLayers()));
    EXPECT_EQ(report.after.bytes, fs::file_size(out / "slim.onnx") + fs::file_size(out / dataName));
  }

  void expectRefused(const std::string& cause) {
    save(model, in / "model/raw.onnx");
    EXPECT_TRUE(mentions(failureOf(in / "model/raw.onnx", out / "slim.onnx"), cause));
    EXPECT_EQ(filesUnder(out.path()), Names());
  }

  TempDir in;
  TempDir out;
  onnx::ModelProto model = twoLayers();
};

class LinkedData : public ExternalData {
 protected:
  void SetUp() override {
#ifdef _WIN32  // it needs a privilege for them, and Wine only pretends to make them
    std::error_code error;
    fs::create_directory_symlink(in.path(), out / "link", error);
    if (!fs::remove(out / "link", error)) GTEST_SKIP() << "it needs symbolic links";
#endif
  }

  /// The layout of the Hugging Face cache. Returns the path of the model.
  fs::path saveAsSnapshot() {
    const fs::path folder = in / "snapshots/abc/onnx";
    saveExternal(model, folder / "model.onnx", "model.onnx_data");
    fs::create_directory(in / "blobs");
    for (const auto& [name, blob] : {std::pair("model.onnx", "11"), std::pair("model.onnx_data", "22")}) {
      fs::rename(folder / name, in / "blobs" / blob);
      fs::create_symlink(fs::path("../../../blobs") / blob, folder / name);
    }
    return folder / "model.onnx";
  }
};

TEST_F(ExternalData, OneFile) {
  saveExternal(model, in / "raw.onnx", "weights.bin");
  expectSlims(in / "raw.onnx");
  const Report report = slim(in / "raw.onnx", out / "slim.onnx");
  EXPECT_EQ(report.before.bytes, fs::file_size(in / "raw.onnx") + fs::file_size(in / "weights.bin"));
  expectSameResults(report);
}

TEST_F(ExternalData, AFileATensorInSubfoldersWithoutOffsetOrLength) {
  for (int i = 0; i < 3; ++i) {
    moveOut(weight(i), in.path(), "parts/" + weight(i).name() + "/data");
    weight(i).mutable_external_data()->DeleteSubrange(1, 2);
  }
  save(model, in / "raw.onnx");
  expectSlims(in / "raw.onnx");
}

TEST_F(ExternalData, OddOffsetsOutOfOrderBesideInlineWeights) {
  writeFile(in / "w", "odd");
  moveOut(weight(2), in.path(), "w");
  moveOut(weight(0), in.path(), "./w");
  save(model, in / "raw.onnx");
  expectSlims(in / "raw.onnx");
}

TEST_F(ExternalData, MoreFilesThanAreKeptOpen) {
  model = parseText(R"(<opset_import: ["" : 17, "acme" : 1]> g () => (float y) { y = acme.Read() })");
  for (int i = 0; i < 200; ++i) {
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name("w" + std::to_string(i));
    tensor.set_data_type(onnx::TensorProto::UINT8);
    tensor.add_dims(2000);
    tensor.set_raw_data(std::string(2000, static_cast<char>(i)));
    model.mutable_graph()->mutable_node(0)->add_input(tensor.name());
  }
  const auto expected = weightsOf(model);
  for (int i = 0; i < 200; ++i) moveOut(weight(i), in.path(), weight(i).name());
  save(model, in / "raw.onnx");
  slim(in / "raw.onnx", out / "slim.onnx");
  EXPECT_TRUE(weightsIn(out / "slim.onnx") == expected);
}

TEST_F(ExternalData, OfAConstantNodeInASubgraph) {
  model = parseText(atOpset(17, R"(g (bool c, float[512] x, float[512] W) => (float[512] y) { y = If(c) <
      then_branch = t () => (float[512] a) { k = Constant<value = float[1] {0}>()  a = Add(x, k) },
      else_branch = e () => (float[512] b) { b = Neg(x) }> })"));
  onnx::GraphProto& branch = *model.mutable_graph()->mutable_node(0)->mutable_attribute(0)->mutable_g();
  onnx::TensorProto& constant = *branch.mutable_node(0)->mutable_attribute(0)->mutable_t();
  constant = weight(0);
  model.mutable_graph()->clear_initializer();
  save(model, in / "inline.onnx");
  moveOut(constant, in.path(), "k.bin");
  save(model, in / "raw.onnx");
  Report report = slim(in / "raw.onnx", out / "slim.onnx");
  report.before.path = in / "inline.onnx";
  expectSameResults(report);
}

TEST_F(LinkedData, HuggingFaceCacheWithOptimumsSuffix) { expectSlims(saveAsSnapshot(), "slim.onnx_data"); }

TEST_F(LinkedData, InPlaceInTheCacheReplacesTheLinksAndNotTheBlobs) {
  const fs::path path = saveAsSnapshot();
  const std::string blobs = readFile(in / "blobs/11") + readFile(in / "blobs/22");
  const Names before = filesUnder(in.path());
  slim(path, path);
  EXPECT_TRUE(readFile(in / "blobs/11") + readFile(in / "blobs/22") == blobs);
  EXPECT_EQ(filesUnder(in.path()), before);
  EXPECT_TRUE(weightsIn(path) == weightsOf(twoLayers()));
  EXPECT_EQ(slim(path, out / "again.onnx").before.nodes, 3U);
}

TEST_F(LinkedData, BesideTheTargetOfALinkedModel) {
  saveExternal(model, in / "store/raw.onnx", "w.bin");
  fs::create_directory(in / "links");
  fs::create_symlink("../store/raw.onnx", in / "links/raw.onnx");
  expectSlims(in / "links/raw.onnx");
}

TEST_F(ExternalData, RefusesAFileOutsideTheFolder) {
  moveOut(weight(0), in.path(), "model-other/w.bin");
  for (const fs::path& location : {fs::path("../model-other/w.bin"), in / "model-other/w.bin"}) {
    setExternalEntry(weight(0), "location", location.string());
    expectRefused("outside the model's folder");
  }
}

TEST_F(LinkedData, RefusesALinkOutOfTheFolder) {
  moveOut(weight(0), in.path(), "model-other/w.bin");
  fs::create_directory(in / "model");
  fs::create_symlink("../model-other/w.bin", in / "model/link");
  fs::create_directory_symlink("../model-other", in / "model/folder");
  for (const char* location : {"link", "folder/w.bin"}) {
    setExternalEntry(weight(0), "location", location);
    expectRefused("outside the model's folder");
  }
}

TEST_F(ExternalData, RefusesMissingAndShortFiles) {
  moveOut(weight(0), in / "model", "w.bin");
  fs::resize_file(in / "model/w.bin", 16383);
  expectRefused("past the end of 'w.bin'");
  fs::remove(in / "model/w.bin");
  expectRefused("'w.bin': No such file");
  fs::create_directory(in / "model/w.bin");
  expectRefused("is a folder");
}

TEST_F(ExternalData, NamesADataFileThatIsAGitLfsPointer) {
  moveOut(weight(0), in / "model", "w.bin");
  writeFile(in / "model/w.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16384\n");
  expectRefused("'w.bin' is a Git LFS pointer");
}

TEST_F(ExternalData, RefusesBadOffsetsAndLengths) {
  moveOut(weight(0), in / "model", "w.bin");
  for (const char* offset : {"-1", "1e3", "", "99999999999999999999"}) {
    setExternalEntry(weight(0), "offset", offset);
    expectRefused("has the offset");
  }
  setExternalEntry(weight(0), "offset", "18446744073709551615");
  expectRefused("past the end");
  setExternalEntry(weight(0), "offset", "0");
  setExternalEntry(weight(0), "length", "12");
  expectRefused("its dims need 16384");
  weight(0).clear_external_data();
  expectRefused("names no file");
}

TEST_F(ExternalData, IsNotWrittenForAnInlineModel) {
  save(model, in / "raw.onnx");
  slim(in / "raw.onnx", out / "slim.onnx");
  EXPECT_EQ(filesUnder(out.path()), Names{"slim.onnx"});
  EXPECT_TRUE(weightsIn(out / "slim.onnx") == weightsOf(model));
}

TEST_F(ExternalData, OnRequestHoldsNewTensorsTooAndAlignsLargeOnes) {
  save(parseText(atOpset(17, R"(g (float[1] x, float[255] Small, float[256] Medium, float[1025] Large, float[1024] Page)
      => (float[255] a, float[256] b, float[1025] c, float[1024] d) {
      a = Add(x, Small)  b = Add(x, Medium)  c = Add(x, Large)  folded = Exp(Page)  d = Add(x, folded) })")),
       in / "raw.onnx");
  expectSameResults(slim(in / "raw.onnx", out / "slim.onnx", {.saveAsExternalData = true}));
  std::map<std::string, std::string> offsets;
  const auto result = load(out / "slim.onnx");
  for (const auto& tensor : result.graph().initializer()) offsets[tensor.name()] = externalEntry(tensor, "offset");
  EXPECT_EQ(offsets, (decltype(offsets){{"Small", ""}, {"Medium", "0"}, {"Large", "4096"}, {"folded", "12288"}}));
}

TEST_F(ExternalData, IsWrittenWhenAnInlineModelGrowsPast2GB) {
  model = parseText(atOpset(17, R"(g (double[1,512] Row) => (double[524289,512] y) <int64[2] n = {524289, 1}> {
      y = Tile(Row, n) })"));
  save(model, in / "raw.onnx");
  const Report report = slim(in / "raw.onnx", out / "slim.onnx", {.sizeThreshold = uint64_t{3} << 30U});
  const uint64_t bytes = (uint64_t{1} << 31U) + 4096;
  EXPECT_EQ(report.after.nodes, 0U);
  EXPECT_EQ(externalEntry(load(out / "slim.onnx").graph().initializer(0), "length"), std::to_string(bytes));
  ASSERT_EQ(fs::file_size(out / "slim.onnx.data"), bytes + kDataStamp.size());
  std::string lastRow(4096, '\0');
  std::ifstream(out / "slim.onnx.data", std::ios::binary).seekg(int64_t{1} << 31U).read(lastRow.data(), 4096);
  EXPECT_TRUE(lastRow == weightsOf(model).at("Row"));
}

TEST_F(LinkedData, IsFoundWithTheLinksThatLeadToIt) {
  save(model, in / "inline.onnx");
  EXPECT_TRUE(findDataFiles(in / "inline.onnx").empty());
  const fs::path root = fs::canonical(in.path());
  EXPECT_EQ(findDataFiles(saveAsSnapshot()),
            (std::vector{root / "blobs/22", root / "snapshots/abc/onnx/model.onnx_data"}));
  EXPECT_THROW(findDataFiles(in / "absent.onnx"), Error);
}

#ifdef _WIN32
TEST_F(ExternalData, AModelStaysWholeWhileAnotherProgramHoldsOneOfItsFiles) {
  for (const char* held : {"slim.onnx", "slim.onnx.data"}) {
    SCOPED_TRACE(held);
    const TempDir folder;
    saveExternal(model, in / "raw.onnx", "w.bin");
    saveExternal(model, folder / "slim.onnx", "slim.onnx.data");
    const std::ifstream holder(folder / held);
    const std::string failure = failureOf(in / "raw.onnx", folder / "slim.onnx", {.force = true});
    EXPECT_TRUE(mentions(failure, "another program has it open"));
    EXPECT_TRUE(weightsIn(folder / "slim.onnx") == weightsOf(model));
  }
}
#endif

TEST_F(ExternalData, NeverOverwritesWhatTheInputNeeds) {
  saveExternal(model, in / "raw.onnx", "slim.onnx.data");
  EXPECT_TRUE(mentions(failureOf(in / "raw.onnx", in / "slim.onnx"), "the input model needs that file"));
  EXPECT_TRUE(mentions(failureOf(in / "raw.onnx", in / "slim.onnx.data"), "holds the input model's weights"));
  EXPECT_EQ(filesUnder(in.path()), (Names{"raw.onnx", "slim.onnx.data"}));
  EXPECT_TRUE(weightsIn(in / "raw.onnx") == weightsOf(model));
}

}  // namespace
}  // namespace onnxslim::test
