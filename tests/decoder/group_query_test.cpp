#include "fusion/attention/group_query.hpp"

#include "decoder/decoder.hpp"
#include "io/writer.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim::test {
namespace {

/// Feeds a decoder its tokens in turns, as a generator does.
class Conversation {
 public:
  /// Each sequence starts with this many places of padding.
  Conversation(const fs::path& model, Ints padding)
      : session_(Session::ofFile(model, RuntimeLevel::Default)),
        padding_(std::move(padding)),
        key_(Tensor::ofNumbers(DataType::Float, {std::ssize(padding_), 2, 0, 16}, std::vector<double>())),
        value_(key_) {}

  /// The logits of the real ones among the next tokens. The positions of the last sequence advance by `stride`.
  std::vector<double> step(int64_t count, int64_t stride = 1) {
    const int64_t batch = std::ssize(padding_);
    const int64_t first = std::exchange(length_, length_ + count);
    Ints ids;
    Ints mask;
    Ints positions;
    for (int64_t row = 0; row < batch; ++row) {
      const int64_t start = padding_[static_cast<size_t>(row)];
      for (int64_t place = 0; place < length_; ++place) {
        mask.push_back(place >= start ? 1 : 0);
        if (place < first) continue;
        ids.push_back((7 * place + 11 * row) % 40);
        positions.push_back(std::max<int64_t>(place - start, 0) * (row + 1 == batch ? stride : 1));
      }
    }
    std::vector<NamedTensor> inputs{{"ids", Tensor::ofIntegers(DataType::Int64, {batch, count}, ids)},
                                    {"mask", Tensor::ofIntegers(DataType::Int64, {batch, length_}, mask)},
                                    {"positions", Tensor::ofIntegers(DataType::Int64, {batch, count}, positions)},
                                    {"past0key", key_},
                                    {"past0value", value_}};
    const auto results = session_.run(inputs, {"logits", "present0key", "present0value"});
    key_ = results.at(1).at(0);
    value_ = results.at(2).at(0);
    const std::vector<double> all = results.at(0).at(0).numbers();
    std::vector<double> real;
    for (size_t i = 0; i < all.size(); ++i) {
      const auto token = static_cast<int64_t>(i / 40);
      if (first + token % count >= padding_[static_cast<size_t>(token / count)]) real.push_back(all[i]);
    }
    return real;
  }

 private:
  Session session_;
  Ints padding_;
  Tensor key_;
  Tensor value_;
  int64_t length_ = 0;
};

class GroupQuery : public CommandTest {
 protected:
  /// Expects the same logits for a batch that is padded on the left, and for a chat with a second prompt.
  Slimmed slimmed(const Decoder& decoder, Options options = kGenAi) {
    put("raw.onnx", decoder.text());
    options.verifyPasses = true;
    const Report outcome = slim(folder / "raw.onnx", folder / "out.onnx", options);
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    for (const auto& [padding, turns] : {std::pair{Ints{0, 2, 5}, Ints{7, 1, 1}}, {Ints{0}, Ints{3, 1, 5}}}) {
      Conversation before(folder / "raw.onnx", padding);
      Conversation after(folder / "out.onnx", padding);
      for (const int64_t count : turns)
        EXPECT_THAT(after.step(count), testing::Pointwise(testing::DoubleNear(2e-3), before.step(count)));
    }
    return {outcome, printModel(folder / "out.onnx")};
  }

  Slimmed expectLowered(const Decoder& decoder, const Options& options = kGenAi) {
    Slimmed outcome = slimmed(decoder, options);
    EXPECT_EQ(outcome.count("GroupQueryAttention"), 1U) << formatNearMisses(outcome.report) << outcome.text;
    return outcome;
  }
};

TEST_F(GroupQuery, TakesTheCacheTheRotationAndOnePackedProduct) {
  for (const std::optional<int> opset : {std::optional<int>(), std::optional(23)}) {
    const Slimmed outcome = expectLowered({}, {.target = Target::OnnxRuntimeGenAi, .opset = opset});
    EXPECT_EQ(outcome.count("RotaryEmbedding") + outcome.count("Transpose"), 0U) << outcome.text;
    EXPECT_EQ(outcome.count("MatMul"), 2U) << outcome.text;
    EXPECT_THAT(outcome.report.notes, testing::Contains(testing::HasSubstr("padded positions")));
  }
}

TEST_F(GroupQuery, ReadsASlidingWindowOffTheMask) {
  const Slimmed outcome = expectLowered({.visible = R"(
      before = LessOrEqual(keyPlaces, queryPlaces)  edge = Sub(queryPlaces, window)  near = Greater(keyPlaces, edge)
      visible = And(before, near))"});
  EXPECT_THAT(outcome.text, testing::ContainsRegex("local_window_size(: int)? = 3"));
}

TEST_F(GroupQuery, TakesATriangleThatIsAsWideAsTheMask) {
  expectLowered({.visible = "width = Shape<start=1>(mask)  height = Shape<start=1>(ids)", .bias = R"(
      box = Concat<axis=0>(height, width)  full = Expand(lowest, box)  triangle = Trilu(full, i1)
      later = Greater(keyPlaces, queryPlaces)  factors = Cast<to=1>(later)  causal = Mul(triangle, factors)
      m4 = Unsqueeze(mask, middle)  m = Cast<to=1>(m4)  sum = Add(causal, m)  pads = Equal(sum, zero)
      bias = Where(pads, lowest, causal))"});
}

TEST_F(GroupQuery, TakesACapAndSinks) {
  expectLowered({.scores = "s0 = Mul(raw, quarter)  s1 = Div(s0, cap)  s2 = Tanh(s1)  scores = Mul(s2, cap)"});
  expectLowered({.weights = R"(
      rows = Shape<end=3>(q)  column = Concat<axis=0>(rows, c1)  sinks = Expand(Sinks, column)
      wide = Concat<axis=3>(masked, sinks)  shares = Softmax<axis=-1>(wide)  p = Slice(shares, c0, last, c3a))"});
}

TEST_F(GroupQuery, AMaskThatShowsALaterKeyKeepsTheOtherForms) {
  const Slimmed outcome = slimmed({.visible = "next = Add(queryPlaces, i1)  visible = LessOrEqual(keyPlaces, next)"});
  EXPECT_EQ(outcome.count("GroupQueryAttention"), 0U);
  EXPECT_EQ(outcome.count("MultiHeadAttention"), 1U);
  EXPECT_THAT(formatNearMisses(outcome.report), testing::HasSubstr("its mask is not provably causal"));
}

TEST_F(GroupQuery, PromptsWhosePositionsDisagreeAreAnErrorAndNoWrongResult) {
  expectLowered({});
  EXPECT_THROW(Conversation(folder / "out.onnx", {0, 0}).step(4, 2), RuntimeFailure);
  EXPECT_NO_THROW(Conversation(folder / "out.onnx", {0, 0}).step(1));
  EXPECT_THAT(Conversation(folder / "out.onnx", {0}).step(4, 2),
              testing::Pointwise(testing::DoubleNear(2e-3), Conversation(folder / "raw.onnx", {0}).step(4, 2)));
}

TEST_F(GroupQuery, TheOtherTargetsMakeNone) {
  EXPECT_EQ(slimmed({}, kRuntime).count("MultiHeadAttention"), 1U);
  EXPECT_TRUE(run("raw.onnx out.onnx --target onnxruntime") == 0 && says("--opset 23")) << printed;
  const Slimmed standard = slimmed({}, {.target = Target::OnnxRuntime, .opset = 23});
  EXPECT_EQ(standard.count("Attention"), 1U);
  EXPECT_THAT(standard.text, testing::ContainsRegex("Attention.*past0key, past0value"));
}

TEST_F(GroupQuery, TheCheckKnowsItsLimitsAndItCanBeQuantizedAndHalved) {
  put("raw.onnx", Decoder().text());
  for (const std::string flags : {"", "--quantize q4", "--quantize q8 --dtype fp16"}) {
    const Json outcome = result("raw.onnx out.onnx --target onnxruntime-genai --model-check " + flags);
    EXPECT_EQ(outcome.at("ops").value("GroupQueryAttention", 0), 1) << flags;
  }
}

TEST_F(GroupQuery, NeedsNoRowsForOneSequenceSinceWebGpuIgnoresThem) {
  Decoder shared;
  shared.rotate = R"(
      cacheDims = Shape(past0key)  from = Gather(cacheDims, i2)  newDims = Shape(ids)  count = Gather(newDims, i1)
      to = Add(from, count)  steps = Range(from, to, i1)  row = Unsqueeze(steps, c0))" +
                  shared.rotate.replace(shared.rotate.find("positions"), 9, "row");
  for (const Decoder& decoder : {Decoder(), shared}) {
    expectLowered(decoder);
    const LoadedModel loaded = readModel(folder / "out.onnx");
    const std::unique_ptr<Model> model = importModel(deepCopy(loaded.skeleton), false).model;
    for (Node* node : model->graph->sort()) {
      if (node->op != Op::MsGroupQueryAttention) continue;
      ASSERT_EQ(node->intAttribute("do_rotary", 0), 1);
      node->setInput(attention::kTableRowsInput, nullptr);
    }
    writeModel(exportModel(*model, false), loaded.files, folder / "blind.onnx", {});
    Conversation before(folder / "raw.onnx", {0});
    Conversation after(folder / "blind.onnx", {0});
    for (const int64_t count : {3, 1, 1, 4})
      EXPECT_THAT(after.step(count, 2), testing::Pointwise(testing::DoubleNear(2e-3), before.step(count, 2)));
  }
}

}  // namespace
}  // namespace onnxslim::test
