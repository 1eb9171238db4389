#include "infer/inference.hpp"
#include "loss/fixture.hpp"
#include "samples/user_data.hpp"

namespace onnxslim::test {
namespace {

using Numbers = std::vector<double>;

class UserData : public LossTest {
 protected:
  /// The numbers of each sample's inputs, sorted.
  std::set<std::vector<Numbers>> samplesFor(const std::string& graph, const std::string& path) {
    const std::unique_ptr<Model> model = importText(atOpset(17, graph));
    completeFacts(*model);
    std::set<std::vector<Numbers>> samples;
    for (const DataSample& sample : readData({.data = {folder / path}}, *model->graph, {}, 100)) {
      std::vector<Numbers> inputs;
      for (const NamedTensor& input : sample.inputs) inputs.push_back(input.tensor.numbers());
      samples.insert(inputs);
    }
    return samples;
  }

  static Tensor floats(const Ints& dims, const Numbers& numbers) {
    return Tensor::ofNumbers(DataType::Float, dims, numbers);
  }
};

TEST_F(UserData, TheFirstAxisCountsSamplesWhateverTheModelsBatch) {
  using Samples = std::set<std::vector<Numbers>>;
  putArray("any name.npy", Tensor::ofNumbers(DataType::Double, {3, 2}, Numbers{1, 2, 3, 4, 5, 6}));
  const auto samplesAt = [&](const std::string& shape) {
    return samplesFor("g (float" + shape + " x) => (float" + shape + " y) { y = Sin(x) }", "any name.npy");
  };
  for (const char* shape : {"[N,2]", "[1,2]", "[2]"})
    EXPECT_EQ(samplesAt(shape), (Samples{{{1, 2}}, {{3, 4}}, {{5, 6}}}));
  EXPECT_EQ(samplesAt("[2,2]"), (Samples{{{1, 2, 3, 4}}, {{5, 6, 1, 2}}}));
  EXPECT_EQ(samplesAt("[N,3,2]"), (Samples{{{1, 2, 3, 4, 5, 6}}}));
}

TEST_F(UserData, AnArchiveAndAFolderOfNamedArraysFeedSeveralInputs) {
  const std::string graph = "g (float[N,2] x, int64 n) => (float[N,2] y) { f = Cast<to = 1>(n)  y = Mul(x, f) }";
  const std::set<std::vector<Numbers>> expected{{{1, 2}, {7}}, {{3, 4}, {7}}};
  writeFile(folder / "a.npz", compressedNpz());
  EXPECT_EQ(samplesFor(graph, "a.npz"), expected);
  putArray("arrays/x.npy", floats({2, 2}, {1, 2, 3, 4}));
  putArray("arrays/n.npy", Tensor::list({7, 7}));
  writeFile(folder / "arrays/notes.txt", "text");
  writeFile(folder / "arrays/._x.npy", "what macOS leaves");
  EXPECT_EQ(samplesFor(graph, "arrays"), expected);
}

TEST_F(UserData, ADecoderNeedsOnlyItsTokens) {
  put("raw.onnx", R"(g (int64[B,S] ids, float[B,1,P,32] past, float[50,32] Table, float[32,50] Head)
      => (float[B,S,50] logits, float[B,1,?,32] present) <int64[1] one = {1}> {
      rows = Gather(Table, ids)  fresh = Unsqueeze(rows, one)  present = Concat<axis = 2>(past, fresh)
      mean = ReduceMean<axes = [2], keepdims = 0>(present)  h = Add(rows, mean)  logits = MatMul(h, Head) })");
  putArray("ids.npy", Tensor::list({1, 2, 3, 4, 5, 6}).reshaped({2, 3}));
  EXPECT_EQ(result("raw.onnx out.onnx --quantize q8 --data ids.npy")["loss"]["input_sets"].size(), 2U);
  putArray("ids.npy", Tensor::list({1, 2, 3, 4, 5, 50}).reshaped({2, 3}));
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8 --data ids.npy", 1, "does not run on sample 2 of 'ids.npy'"));
}

TEST_F(UserData, ASampleThatDoesNotFitIsNamed) {
  put("raw.onnx", kFaintAndLoud);
  putArray("good.npy", noise({4, 64}));
  putArray("bad.npy", noise({4, 63}));
  writeFile(folder / "other.npz", storedNpz());
  writeFile(folder / "cut.npz", storedNpz().substr(0, 200));
  fs::create_directory(folder / "empty");
  const std::string start = "raw.onnx out.onnx --quantize q8 --data good.npy ";
  EXPECT_TRUE(
      fails(start + "bad.npy", 1,
            "sample 1 of 'bad.npy' does not fit: the input 'x' has the shape [N, 64], and the sample has [1, 63]"));
  EXPECT_TRUE(fails(start + "cut.npz", 1, "cannot load 'cut.npz'"));
  EXPECT_TRUE(fails(start + "absent.npz", 1, "'absent.npz'"));
  EXPECT_TRUE(fails(start + "empty", 1, "PNG or JPEG file in 'empty'"));
  put("raw.onnx", kLayer);
  EXPECT_TRUE(
      fails("raw.onnx out.onnx --quantize q8 --data good.npy", 1, "it has no array for the input 'x'; it has 'good'"));
  EXPECT_TRUE(wroteNothing());
}

TEST_F(UserData, CalibrationDoesNotSeeTheSamplesThatJudge) {
  put("raw.onnx", kFaintAndLoud);
  putArray("x.npy", noise({30, 64}));
  const Json plain = result("raw.onnx out.onnx --quantize q4 --data x.npy")["loss"];
  EXPECT_EQ(plain["samples"], "real");
  EXPECT_EQ(plain["input_sets"].size(), 22U);
  const Json calibrated = result("raw.onnx out.onnx --quantize q4 --data x.npy --calibrate")["loss"];
  EXPECT_EQ(calibrated["input_sets"].size(), 10U);
  EXPECT_EQ(calibrated["held_out"], true);
  putArray("x.npy", noise({1, 64}));
  const Json shared = result("raw.onnx out.onnx --quantize q4 --data x.npy --calibrate")["loss"];
  EXPECT_EQ(shared["held_out"], false);
}

TEST_F(UserData, MaskedPositionsDoNotCountInCalibration) {
  put("raw.onnx", R"(g (float[N,S,64] x, int64[N,S] mask, float[64,64] W) => (float[N,S,64] y) <int64[1] last = {2}> {
      p = MatMul(x, W)  flags = Cast<to = 9>(mask)  column = Unsqueeze(flags, last)  y = Where(column, p, x) })");
  const Numbers real = noise({6, 8, 64}).numbers();
  Ints mask(48);
  for (size_t i = 0; i < mask.size(); ++i) mask[i] = i % 8 < 5 ? 1 : 0;
  putArray("data/mask.npy", Tensor::list(mask).reshaped({6, 8}));
  std::set<std::string> results;
  for (const double padding : {1.0, 50.0}) {
    Numbers numbers = real;
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] *= mask[i / 64] == 1 ? 1 : padding;
    putArray("data/x.npy", floats({6, 8, 64}, numbers));
    const Json output = result("raw.onnx out.onnx --quantize q4 --calibrate --data data")["loss"]["outputs"][0];
    results.insert(read("out.onnx") + output.dump());
  }
  EXPECT_EQ(results.size(), 1U);
}

TEST_F(UserData, InAFolderEachModelTakesWhatFitsIt) {
  put("in/a.onnx", kFaintAndLoud);
  put("in/b.onnx", "g (float[N,32] x, float[32,64] W) => (float[N,64] y) { y = MatMul(x, W) }");
  putArray("wide.npy", noise({5, 64}));
  putArray("odd.npy", noise({5, 7}));
  EXPECT_TRUE(fails("in out --quantize q8 --data wide.npy odd.npy", 1, "sample 1 of 'odd.npy' does not fit"));
  EXPECT_FALSE(exists("out"));
  const Json models = report("--data wide.npy in out --quantize q8")["models"];
  EXPECT_EQ(models[1]["loss"]["samples"], "real");
  EXPECT_EQ(models[3]["loss"]["samples"], "generated");
}

TEST_F(UserData, TheCheckRunsOnItToo) {
  put("a.onnx", "g (float[N,64] x) => (float[N,64] y) { y = Abs(x) }");
  put("b.onnx", "g (float[N,64] x) => (float[N,64] y) <float top = {100}> { a = Abs(x)  y = Min(a, top) }");
  putArray("x.npy", noise({2, 64}, 1000));
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 0);
  EXPECT_EQ(run("--compare a.onnx b.onnx --data x.npy"), 3);
  EXPECT_EQ(result("b.onnx out.onnx --data x.npy")["check"]["samples"], "real");
}

}  // namespace
}  // namespace onnxslim::test
