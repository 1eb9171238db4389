#include <gtest/gtest.h>
#include <onnx/defs/schema.h>

#include <map>
#include <set>

#include "ir/roles.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

TEST(OperatorTable, RolesStandWhereTheStandardHasThem) {
  const std::map<Role, std::set<std::string>> names{
      {Role::Query, {"Q"}},
      {Role::Key, {"K"}},
      {Role::Value, {"V"}},
      {Role::Addend, {"attn_mask"}},
      {Role::PastKey, {"past_key"}},
      {Role::PastValue, {"past_value"}},
      {Role::Weight, {"W", "w", "B", "b"}},
      {Role::Indices, {"indices"}},
      {Role::Sizes, {"shape", "axes", "repeats", "split", "pads", "starts", "ends", "steps", "sizes", "input"}},
      {Role::Position,
       {"theta", "boxes", "grid", "rois", "roi", "scales", "offset", "indices", "depth", "start", "limit", "delta"}}};
  size_t compared = 0;
  for (size_t i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(typeOf(op)), std::string(domainOf(op)));
    for (size_t input = 0; schema != nullptr && input < schema->inputs().size(); ++input) {
      const auto expected = names.find(roleOf(op, input));
      if (expected == names.end()) continue;
      EXPECT_TRUE(expected->second.contains(schema->inputs()[input].GetName())) << typeOf(op) << " " << input;
      ++compared;
    }
  }
  EXPECT_GT(compared, 40U);
}

TEST(OperatorTable, PlacesOperandsByRole) {
  Value query;
  Value past;
  EXPECT_EQ(inputsByRole(Op::MsGroupQueryAttention, {{Role::PastKey, &past}, {Role::Query, &query}}),
            (Values{&query, nullptr, nullptr, &past}));
  EXPECT_EQ(inputWith(Op::Relu, Role::PastKey), std::nullopt);
}

TEST(OperatorTable, KnowsTheKindOfANodeWithoutASchema) {
  const auto model = importText(R"(<opset_import: ["" : 13]>
      g (float[N,4] x, float[4] Gain) => (float[N,4] y) { y = SimplifiedLayerNormalization(x, Gain) })");
  const Node& norm = *model->graph->sort().front();
  EXPECT_EQ(norm.op, Op::Foreign);
  EXPECT_TRUE(hasAnyTrait(namesakeOf(norm), kLayerNorm));
}

}  // namespace
}  // namespace onnxslim::test
