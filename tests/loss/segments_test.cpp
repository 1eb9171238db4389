#include "observe/segments.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "infer/inference.hpp"
#include "observe/segmented_run.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"
#include "tensor/spill.hpp"

namespace onnxslim::test {
namespace {

class Segments : public testing::Test {
 protected:
  void load(const std::string& graph) {
    model = importText(atOpset(17, graph));
    completeFacts(*model);
  }

  Value* valueOf(const std::string& name) const {
    for (uint32_t id = 0; id < model->valueCount(); ++id) {
      if (model->value(id).name == name) return &model->value(id);
    }
    throw std::logic_error(name);
  }

  /// The operators of each segment.
  std::vector<std::string> cutAt(uint64_t bytes) const {
    std::vector<std::string> texts;
    for (const Segment& segment : cutIntoSegments(*model, model->graph->outputs(), bytes)) {
      std::string& text = texts.emplace_back();
      for (const Node* node : segment.nodes) text += (text.empty() ? "" : " ") + node->type;
    }
    return texts;
  }

  static InputSet sample(double x, bool flag) {
    return {{"x", Tensor::scalar(DataType::Float, x)}, {"c", Tensor::scalar(DataType::Bool, flag ? 1 : 0)}};
  }

  std::unique_ptr<Model> model;
  Watch watch;
};

TEST_F(Segments, EachHoldsABoundedWeightAndWhatComputesIt) {
  load(R"(g (float[N,8] x, float[8,8] A, float[8,8] B) => (float[N,8] y) {
      turned = Transpose(A)  a = MatMul(x, turned)  r = Relu(a)  unread = Sin(r)  b = MatMul(r, B)  y = MatMul(b, turned) })");
  EXPECT_THAT(cutAt(256), testing::ElementsAre("Transpose MatMul Relu", "MatMul", "Transpose MatMul"));
  EXPECT_THAT(cutAt(1000), testing::ElementsAre("Transpose MatMul Relu MatMul MatMul"));
}

TEST_F(Segments, NoCutGoesThroughASequence) {
  load(R"(g (float[N,8] x, float[8,8] A, float[8,8] B, float[8,8] C) => (float[N,8] y) <int64 first = {0}> {
      a = MatMul(x, A)  list = SequenceConstruct(a)  b = MatMul(a, B)  both = SequenceInsert(list, b)
      item = SequenceAt(both, first)  y = MatMul(item, C) })");
  EXPECT_THAT(cutAt(256), testing::ElementsAre("MatMul SequenceConstruct MatMul SequenceInsert SequenceAt", "MatMul"));
}

constexpr const char* kBranching = R"(g (float x, bool c) => (float y) <float two = {2}, float ten = {10}> {
    doubled = Mul(x, two)
    chosen = If(c) <then_branch = t () => (float a) { inner = Add(doubled, ten)  a = Neg(inner) },
                    else_branch = e () => (float b) { b = Identity(doubled) }>
    y = Add(chosen, x) })";

TEST_F(Segments, ShowValuesInsideTheBranchThatEachSampleTakes) {
  load(kBranching);
  std::vector<std::string> events;
  const auto onSighting = [&](const Sighting& seen) {
    events.push_back(fmt::format("{}[{}] = {}", seen.value.name, seen.sample, seen.tensors.at(0).numbers().at(0)));
  };
  const auto onComplete = [&](const Value& value) { events.push_back(value.name + " is complete"); };
  const std::vector<InputSet> samples{sample(1, false), sample(3, true)};
  runInSegments(*model, samples, {{valueOf("inner"), valueOf("y")}, onSighting, onComplete}, watch);
  EXPECT_THAT(events,
              testing::ElementsAre("inner[1] = 16", "inner is complete", "y[0] = 3", "y[1] = -13", "y is complete"));
}

TEST_F(Segments, ATrialChangesOnlyItsOwnResultsAndItsFailureStopsNoOther) {
  load(kBranching);
  const auto trialOf = [&](const std::string& result, const Tensor& operand) {
    const Node* node = valueOf(result)->producer;
    return Trial{{node}, [=](Model& segment, const IdMap& toSegment) {
                   segment.node(toSegment.nodes[node->id]).setInput(1, &segment.newConstant(operand));
                 }};
  };
  std::map<std::optional<size_t>, double> results;
  Observation observation{{valueOf("inner"), valueOf("y")}};
  observation.onSighting = [&](const Sighting& seen) { results[seen.trial] = seen.tensors.at(0).numbers().at(0); };
  observation.trials = {trialOf("doubled", Tensor::scalar(DataType::Float, 5)), trialOf("inner", Tensor::list({1})),
                        trialOf("inner", Tensor::scalar(DataType::Float, 0))};
  const RunFailures failures = runInSegments(*model, std::vector<InputSet>{sample(3, true)}, observation, watch);
  EXPECT_EQ(results, (std::map<std::optional<size_t>, double>{{std::nullopt, -13}, {0, -22}, {2, -3}}));
  EXPECT_THAT(failures.ofTrials, testing::ElementsAre("", testing::HasSubstr("Type"), ""));
}

TEST(Scratch, RangesThatAreUsedAgainKeepTheirNeighborsBytes) {
  std::map<int, Tensor> kept;
  for (int turn = 0; turn < 200; ++turn) {
    const int64_t count = 9000 + turn * 977 % 20000;
    kept.insert_or_assign(
        turn * 7 % 11,
        spilled(Tensor::ofNumbers(DataType::Float, {count}, std::vector<double>(count, static_cast<double>(count)))));
    for (const auto& [place, tensor] : kept) ASSERT_EQ(tensor.uniformValue(), tensor.count());
  }
}

}  // namespace
}  // namespace onnxslim::test
