#include <onnx/onnx_pb.h>

#include <set>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using Names = std::set<std::string>;

class Folders : public CommandTest {
 protected:
  /// Saves a model whose weights are added to a data file beside it.
  void putExternal(const fs::path& name, const std::string& graph, const std::string& location) {
    put(name, graph);
    onnx::ModelProto model;
    ASSERT_TRUE(model.ParseFromString(read(name)));
    const fs::path data = name.parent_path() / location;
    std::string bytes = exists(data) ? read(data) : "";
    for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
      for (const auto& [key, value] :
           {std::pair("location", location), std::pair("offset", std::to_string(bytes.size())),
            std::pair("length", std::to_string(tensor.raw_data().size()))}) {
        onnx::StringStringEntryProto& entry = *tensor.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      }
      bytes += tensor.raw_data();
      tensor.clear_raw_data();
      tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    }
    writeFile(folder / data, bytes);
    writeFile(folder / name, model.SerializeAsString());
  }

  /// in/a.onnx and in/b.onnx, which read one file, and copies of all three in was/.
  void putSharing(const std::string& location) {
    putExternal("in/a.onnx", kLayer, location);
    putExternal("in/b.onnx", kScaled, location);
    fs::copy(folder / "in", folder / "was");
  }

  void expectSameResults(const std::string& results) {
    for (const char* name : {"/a.onnx", "/b.onnx"})
      EXPECT_EQ(run("--compare was" + (name + (" " + results)) + name), 0) << printed;
  }

  Names filesIn(const fs::path& name) const {
    Names names;
    for (const auto& entry : fs::recursive_directory_iterator(folder / name)) {
      if (!entry.is_directory()) names.insert(entry.path().lexically_relative(folder / name));
    }
    return names;
  }

  /// Slimming makes a new weight of the first, and keeps the second.
  static constexpr const char* kScaled = R"(g (float[n,64] v, float[64,64] A, float[64,64] C) => (float[n,64] w) {
      t = Neg(A)  p = MatMul(v, t)  w = MatMul(p, C) })";
};

TEST_F(Folders, SlimsEachModelAndCopiesAllButOldData) {
  putExternal("in/encoder.onnx", kLayer, "weights.bin");
  putExternal("in/onnx/decoder.onnx", kScaled, "decoder.onnx_data");
  ASSERT_EQ(shell("cd in; echo {} >config.json; echo x >onnx/.hidden; echo x >._encoder.onnx; mkdir .git; "
                  "echo x >.git/HEAD; echo stale >encoder.onnx.data; echo x >../blob; ln -s ../blob vocab.txt"),
            0);
  EXPECT_TRUE(fails("in out", 0, "Wrote 2 models to out"));
  EXPECT_TRUE(says("'in/encoder.onnx.data' is not copied"));
  EXPECT_EQ(filesIn("out"), (Names{"config.json", "encoder.onnx", "encoder.onnx.data", "onnx/decoder.onnx",
                                   "onnx/decoder.onnx_data", "vocab.txt"}));
  EXPECT_EQ(read("out/config.json"), "{}\n");
  EXPECT_FALSE(fs::is_symlink(folder / "out/vocab.txt"));
  for (const std::string name : {"/encoder.onnx", "/onnx/decoder.onnx"})
    EXPECT_EQ(run("--compare in" + name + " out" + name), 0) << printed;
}

TEST_F(Folders, OneBadModelStopsNoOther) {
  put("in/a.onnx", kLayer);
  put("in/z.onnx", "g (float[2] x) => (float[2] y) { z = Sub(x, x)  y = Div(z, z) }");
  EXPECT_EQ(run("in checked --model-check"), 3);
  EXPECT_EQ(filesIn("checked"), Names{"a.onnx"});
  writeFile(folder / "in/m.onnx", "rubbish");
  const Json json = report("in out", 1);
  EXPECT_EQ(json["models"].size(), 4);
  EXPECT_EQ(json["errors"][0]["path"], "in/m.onnx");
  EXPECT_TRUE(says("cannot load 'in/m.onnx'"));
  EXPECT_EQ(filesIn("out"), (Names{"a.onnx", "z.onnx"}));
}

TEST_F(Folders, ThreadsGiveTheBytesOfSingleRuns) {
  ASSERT_EQ(shell("for i in 1 2 3; do mkdir -p in/$i; cp '" ONNXSLIM_SOURCE_DIR "'/models/*.onnx in/$i; done"), 0);
  ASSERT_EQ(run("in out --jobs 9 --target onnxruntime"), 0) << printed;
  for (const std::string name : {"encoder.onnx", "decoder.onnx", "mish_cnn.onnx"}) {
    ASSERT_EQ(run("in/1/" + name + " alone.onnx --target onnxruntime"), 0);
    for (const char* copy : {"out/1/", "out/2/", "out/3/"})
      EXPECT_TRUE(read(copy + name) == read("alone.onnx")) << name;
  }
  EXPECT_EQ(run("in out -j 0"), 2);
}

TEST_F(Folders, SharedDataGoesToEachResult) {
  putSharing("weights.bin");
  EXPECT_TRUE(fails("in out", 0, "2 models read"));
  EXPECT_EQ(filesIn("out"), (Names{"a.onnx", "a.onnx.data", "b.onnx", "b.onnx.data"}));
  expectSameResults("out");
}

TEST_F(Folders, InPlaceLeavesSharedDataAsItIs) {
  putSharing("a.onnx.data");
  EXPECT_EQ(report("in in/")["models"][1]["nodes"], 2);
  EXPECT_EQ(filesIn("in"), filesIn("was"));
  EXPECT_TRUE(read("in/a.onnx.data") == read("was/a.onnx.data"));
  EXPECT_FALSE(read("in/b.onnx") == read("was/b.onnx"));
  expectSameResults("in");
}

TEST_F(Folders, OneModelInPlaceSparesItsNeighbour) {
  putSharing("weights.bin");
  EXPECT_EQ(run("in/b.onnx in/b.onnx"), 0);
  expectSameResults("in");
}

TEST_F(Folders, InPlaceSparesABackupOfAnyName) {
  for (const std::string backup : {"in/a.onnx.bak", "in/a.onnx~", "in/.saved"}) {
    for (const char* line : {"in/a.onnx in/a.onnx", "in in"}) {
      fs::remove_all(folder / "in");
      putExternal("in/a.onnx", kScaled, "a.onnx.data");
      fs::copy(folder / "in/a.onnx", folder / backup);
      const std::string data = read("in/a.onnx.data");
      EXPECT_EQ(run(line), 0) << printed;
      EXPECT_TRUE(read("in/a.onnx.data") == data) << backup << ", " << line;
      EXPECT_EQ(run("--compare in/a.onnx " + backup), 0) << printed;
    }
  }
}

TEST_F(Folders, AnotherModelIsCopiedOnlyWithItsData) {
  putExternal("in/a.onnx", kScaled, "a.onnx.data");
  fs::copy(folder / "in/a.onnx", folder / "in/a.onnx.bak");
  putExternal("in/b.pb", kLayer, "b.bin");
  for (int turn = 0; turn < 2; ++turn) EXPECT_TRUE(fails("in out", 0, "'in/a.onnx.bak' is not copied"));
  EXPECT_EQ(filesIn("out"), (Names{"a.onnx", "a.onnx.data", "b.pb", "b.bin"}));
}

TEST_F(Folders, NewDataDoesNotReplaceThatOfARenamedModel) {
  put("in/a.onnx", kLayer);
  putExternal("in/b.onnx", kScaled, "a.onnx.data");
  fs::copy(folder / "in", folder / "was");
  EXPECT_TRUE(fails("in/a.onnx in/a.onnx --save-as-external-data", 1, "another model reads"));
  EXPECT_TRUE(fails("in in --save-as-external-data", 1, "another model reads"));
  expectSameResults("in");
}

TEST_F(Folders, ANewResultSparesTheDataOfAnEarlierOneThatWasRenamed) {
  putExternal("in/a.onnx", kLayer, "weights.bin");
  putExternal("out/kept.onnx", kScaled, "a.onnx.data");
  const std::string data = read("out/a.onnx.data");
  for (const char* line : {"in/a.onnx out/a.onnx", "in out"}) {
    EXPECT_TRUE(fails(line, 1, "another model reads 'a.onnx.data'"));
    EXPECT_TRUE(says("kept.onnx"));
    EXPECT_TRUE(read("out/a.onnx.data") == data && !exists("out/a.onnx"));
  }
}

TEST_F(Folders, ACopySparesTheDataOfAModelInTheOutput) {
  put("in/a.onnx", kLayer);
  writeFile(folder / "in/weights.bin", "for another framework");
  putExternal("out/kept.onnx", kScaled, "weights.bin");
  const std::string data = read("out/weights.bin");
  EXPECT_TRUE(fails("in out --force", 1, "it would replace the data of 'out/kept.onnx'"));
  EXPECT_TRUE(read("out/weights.bin") == data);
}

TEST_F(Folders, ResultsReplaceEarlierModelsThatShareData) {
  putSharing("a.onnx.data");
  for (const std::string copy : {"cp -r in out", "cp -rs \"$PWD/in\" out"}) {
    EXPECT_EQ(shell("rm -rf out; " + copy + "; \"$SLIM\" in out --force"), 0) << printed;
    expectSameResults("out");
    expectSameResults("in");
  }
}

TEST_F(Folders, InPlaceALinkFollowsItsModel) {
  putExternal("in/a.onnx", kScaled, "a.onnx.data");
  fs::create_symlink("a.onnx", folder / "in/b.onnx");
  fs::copy(folder / "in", folder / "was");
  EXPECT_TRUE(fails("in in", 0, "Wrote 1 model to"));
  EXPECT_TRUE(fs::is_symlink(folder / "in/b.onnx"));
  expectSameResults("in");
}

TEST_F(Folders, AnOutputWithinTheInputIsNoInput) {
  put("in/a.onnx", kLayer);
  EXPECT_EQ(run("in in/slim") + run("in in/slim/"), 0);
  EXPECT_EQ(filesIn("in"), (Names{"a.onnx", "slim/a.onnx"}));
  put("in/in/a.onnx", kScaled);
  EXPECT_TRUE(fails("in .", 1, "it is a part of the input"));
}

TEST_F(Folders, DimsApplyToTheModelsThatHaveThem) {
  put("in/a.onnx", kLayer);
  put("in/b.onnx", kScaled);
  const Json json = report("in --dim batch=2 --input-shapes v:3,64");
  EXPECT_EQ(json["models"][1]["outputs"][0]["shape"], "[2, 32]"_json);
  EXPECT_EQ(json["models"][3]["outputs"][0]["shape"], "[3, 64]"_json);
  EXPECT_TRUE(fails("in out --dim batsh=2", 1, "did you mean 'batch'"));
  EXPECT_FALSE(exists("out"));
}

TEST_F(Folders, RefusesAFolderWithoutModelsOrAFileAsOutput) {
  fs::create_directory(folder / "in");
  EXPECT_TRUE(fails("in out", 1, "there is no .onnx file below 'in'"));
  put("in/a.onnx", kLayer);
  EXPECT_TRUE(fails("in raw.onnx", 1, "cannot make the folder 'raw.onnx'"));
}

TEST_F(Folders, ASignalEndsAllWritersAndLeavesNothing) {
  for (const char* name : {"in/a.onnx", "in/b.onnx"})
    put(name, "g () => (float[?] y) <int64[1] n = {200000000}> { y = ConstantOfShape(n) }");
  EXPECT_EQ(shell(R"("$SLIM" in out -j 2 --size-threshold 1GB --save-as-external-data &
                     until ls -l /proc/$!/fd | grep -q /out/ || ! kill -0 $!; do :; done; kill $!; wait $!)"),
            128 + SIGTERM);
  EXPECT_EQ(filesIn("out"), Names());
}

}  // namespace
}  // namespace onnxslim::test
