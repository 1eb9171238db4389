#include <fmt/format.h>

#include <cmath>

#include "infer/operands.hpp"
#include "pipeline/steps.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// Masks are random, so short rows are often masked whole.
const Trials kTrials{.allowEmpty = false, .tolerance = 1e-4};

/// A block of 2 heads of size 4, in parts that tests exchange.
struct Block {
  std::string inputs;
  std::string outputs;
  std::string project =
      R"(qm = MatMul(x, Wq)  q3 = Add(qm, Bq)  k3 = MatMul(x, Wk)  vm = MatMul(x, Wv)  v3 = Add(Bv, vm))";
  std::string query = "qr = Reshape(q3, cut)  q = Transpose<perm=[0,2,1,3]>(qr)";
  std::string key = "kr = Reshape(k3, cut)  k = Transpose<perm=[0,2,1,3]>(kr)";
  std::string value = "vr = Reshape(v3, cut)  v = Transpose<perm=[0,2,1,3]>(vr)";
  std::string scores = "kt = Transpose<perm=[0,1,3,2]>(k)  raw = MatMul(q, kt)  scores = Mul(raw, half)";
  std::string mask = "bias = Where(keep, zero, lowest)  masked = Add(scores, bias)";
  std::string weights = "p = Softmax<axis=-1>(masked)";
  std::string context = "c = MatMul(p, v)  t = Transpose<perm=[0,2,1,3]>(c)  y = Reshape(t, join)";

  std::string text() const {
    return atOpset(17, fmt::format(R"(
      g (float[B,S,8] x, int64[B,S] m, float[8,8] Wq, float[8,8] Wk, float[8,8] Wv, float[8] Bq, float[8] Bv {}) => (float[Y,S,8] y {})
      <int64[4] cut = {{0,0,2,4}}, int64[3] join = {{0,0,8}}, int64[2] middle = {{1,2}}, int64[1] c2 = {{2}}, int64[1] c4 = {{4}},
       int64[1] rest = {{-1}}, float half = {{0.5}}, float two = {{2}}, float root = {{0.70710678}}, float zero = {{0}}, float one = {{1}},
       float lowest = {{-3.4028234e38}}, float small = {{-10000}}>
      {{ b = Shape<end=1>(x)  s = Shape<start=1, end=2>(x)  m4 = Unsqueeze(m, middle)  keep = Cast<to=9>(m4)  ninf = Log(zero)
         {} {} {} {} {} {} {} {} }})",
                                   inputs, outputs, project, query, key, value, scores, mask, weights, context));
  }
};

Slimmed expectFused(const Block& block, const Options& options, const Trials& trials = kTrials) {
  Slimmed slimmed = slimSoundly(block.text(), options, trials);
  EXPECT_EQ(slimmed.count("Attention") + slimmed.count("MultiHeadAttention"), 1U)
      << formatNearMisses(slimmed.report) << slimmed.text;
  EXPECT_EQ(slimmed.count("Softmax"), 0U);
  return slimmed;
}

void expectNotFused(const Block& block, const std::string& reason) {
  for (const Options& options : {kRuntime, kOpset23})
    expectDeclined(block.text(), "fuse-attention", reason, options, kTrials);
}

const std::vector<std::string> kQueries{
    Block().query, "qt = Concat<axis=0>(b, rest, c2, c4)  qr = Reshape(q3, qt)  q = Transpose<perm=[0,2,1,3]>(qr)",
    "qt = Concat<axis=0>(s, b, c2, c4)  qs = Transpose<perm=[1,0,2]>(q3)  qr = Reshape(qs, qt)  q = "
    "Transpose<perm=[1,2,0,3]>(qr)",
    "qd = Mul(q3, two)  qr = Reshape(qd, cut)  qh = Div(qr, two)  q = Transpose<perm=[0,2,1,3]>(qh)"};

const std::vector<std::string> kScores{
    Block().scores,
    "kt = Transpose<perm=[0,1,3,2]>(k)  qq = Div(q, two)  scores = MatMul(qq, kt)",
    "kt = Transpose<perm=[0,1,3,2]>(k)  qq = Mul(root, q)  kk = Mul(kt, root)  scores = MatMul(qq, kk)",
    R"(flat = Concat<axis=0>(rest, s, c4)  back = Concat<axis=0>(b, c2, c4, s)  kf = Reshape(k, flat)  kx = Transpose<perm=[0,2,1]>(kf)
       kt = Reshape(kx, back)  raw = MatMul(q, kt)  scores = Div(raw, two))",
    R"(flat = Concat<axis=0>(rest, s, c4)  back = Concat<axis=0>(b, c2, s, s)  qf = Reshape(q, flat)  kf = Reshape(k, flat)
       kt = Transpose<perm=[0,2,1]>(kf)  raw = MatMul(qf, kt)  scaled = Mul(raw, half)  scores = Reshape(scaled, back))",
    R"(raw = Einsum<equation="bnsd,bntd->bnst">(q, k)  scores = Mul(half, raw))",
    R"(qx = Transpose<perm=[0,1,3,2]>(q)  raw = MatMul(k, qx)  swapped = Transpose<perm=[0,1,3,2]>(raw)
       scores = Mul(swapped, half))"};

const std::vector<std::string> kMasks{
    Block().mask,
    "masked = Identity(scores)",
    "f = Cast<to=1>(m4)  d = Sub(one, f)  bias = Mul(d, lowest)  masked = Add(bias, scores)",
    "masked = Where(keep, scores, lowest)",
    "drop = Not(keep)  whole = Shape(scores)  wide = Expand(drop, whole)  masked = Where(wide, lowest, scores)",
    "f = Cast<to=1>(m4)  less = Sub(scores, f)  masked = Mul(less, two)",
    R"(square = Concat<axis=0>(s, s)  full = Expand(lowest, square)  above = Constant<value_int=1>()  causal = Trilu(full, above)
       first = Add(scores, causal)  f = Cast<to=1>(m4)  masked = Add(first, f))"};

const std::vector<std::string> kPackableMasks{kMasks[0], kMasks[1], kMasks[2], kMasks[3], kMasks[4]};

const std::vector<std::string> kContexts{
    Block().context,
    R"(pt = Concat<axis=0>(rest, s, s)  vt = Concat<axis=0>(rest, s, c4)  ct = Concat<axis=0>(b, c2, s, c4)  pf = Reshape(p, pt)
       vf = Reshape(v, vt)  cf = MatMul(pf, vf)  c = Reshape(cf, ct)  t = Transpose<perm=[0,2,1,3]>(c)  y = Reshape(t, join))",
    R"(t = Einsum<equation="bntd,bnst->bsnd">(v, p)  y = Reshape(t, join))",
    R"(px = Transpose<perm=[0,1,3,2]>(p)  vx = Transpose<perm=[0,1,3,2]>(v)  c = MatMul(vx, px)  t = Transpose<perm=[0,3,1,2]>(c)
       y = Reshape(t, join))"};

constexpr const char* kNanGuard = "given = Softmax<axis=3>(masked)  nan = IsNaN(given)  p = Where(nan, zero, given)";

TEST(FuseAttention, InAnySpelling) {
  std::mt19937 random(7);
  const auto any = [&](const std::vector<std::string>& spellings) { return spellings[random() % spellings.size()]; };
  for (int round = 0; round < 120; ++round) {
    Block block{.query = any(kQueries), .scores = any(kScores), .mask = any(kMasks), .context = any(kContexts)};
    if (random() % 3 == 0) block.weights = kNanGuard;
    if (round % 2 == 1) {  // some spellings take a mask that is longer than the tokens, which no fused operator does
      block.outputs = ", float[?,?,?] proof";
      block.project += "  mf = Cast<to=1>(m)  column = Unsqueeze(mf, c2)  proof = Concat<axis=2>(x, column)";
    }
    SCOPED_TRACE(block.text());
    const Slimmed slimmed = expectFused(block, round % 2 == 0 ? kRuntime : kOpset23);
    EXPECT_EQ(slimmed.count("Transpose"), 0U) << slimmed.text;
    const bool packs = round % 2 == 0 && std::ranges::count(kPackableMasks, block.mask) > 0;
    EXPECT_EQ(slimmed.count("MatMul"), packs ? 0U : 3U);
    if (HasFailure()) break;
  }
}

TEST(FuseAttention, IsOnlyCountedWhereTheTargetLacksIt) {
  EXPECT_EQ(expectDeclined(Block().text(), "fuse-attention", "the target has no Attention", {}, kTrials)
                .report.missedFusions.at("Attention"),
            1U);
}

TEST(FuseAttention, KeepsTheZerosOfRowsThatAreMaskedWhole) {
  for (const Options& options : {kRuntime, kOpset23}) {
    EXPECT_EQ(expectFused({.mask = "bias = Where(keep, zero, ninf)  masked = Add(scores, bias)", .weights = kNanGuard},
                          options)
                  .count("IsNaN"),
              0U);
    expectFused({.mask = "f = Cast<to=1>(m4)  bias = Log(f)  masked = Add(scores, bias)", .weights = kNanGuard},
                options);
  }
}

TEST(FuseAttention, GivesTheStandardOperatorNoLowestNumber) {
  const auto model = importText(Block().text());
  Report report;
  Stopwatch stopwatch(report);
  slimModel(*model, kOpset23, report, stopwatch);
  std::vector<double> fills;
  for (const Value* constant : model->usedConstants()) {
    if (scalarOf(constant).value_or(0) < -1e38) fills.push_back(scalarOf(constant).value_or(0));
  }
  EXPECT_EQ(fills, std::vector<double>{std::nextafter(std::numeric_limits<float>::lowest(), 0.0F)});
}

TEST(FuseAttention, TakesHeadsInAnyOrderOfTheColumns) {
  const Block block{
      .query = "other = Constant<value_ints=[0,0,4,2]>()  qr = Reshape(q3, other)  q = Transpose<perm=[0,3,1,2]>(qr)"};
  EXPECT_EQ(expectFused(block, kRuntime).count("Transpose"), 0U);
  expectFused(block, kOpset23);
}

TEST(FuseAttention, PacksOneProjectionThatIsCutInThree) {
  const Block split{.inputs = ", float[8,24] W, float[24] C",
                    .project = "w = MatMul(x, W)  a = Add(w, C)  v3, q3, k3 = Split<axis=2>(a)",
                    .mask = kMasks[1]};
  expectRewrite(split.text(), {"Attention"}, kRuntime, kTrials);
  const Block unbound{.inputs = ", float[8,24] W",
                      .project =
                          "w = MatMul(x, W)  five = Constant<value_ints=[0,0,3,2,4]>()  r = Reshape(w, five)  all = "
                          "Transpose<perm=[2,0,3,1,4]>(r)",
                      .query = "i0 = Constant<value_int=0>()  q = Gather(all, i0)",
                      .key = "i1 = Constant<value_int=1>()  k = Gather(all, i1)",
                      .value = "i2 = Constant<value_int=2>()  v = Gather(all, i2)",
                      .mask = kMasks[1]};
  expectRewrite(unbound.text(), {"Attention"}, kRuntime, kTrials);
}

TEST(FuseAttention, PacksProjectionsThatPutTheLengthFirst) {
  const auto heads = [](const char* name) {
    return fmt::format("{0}r = Reshape({0}3, cut)  {0} = Transpose<perm=[1,2,0,3]>({0}r)", name);
  };
  const Block block{
      .project =
          "first = Transpose<perm=[1,0,2]>(x)  q3 = MatMul(first, Wq)  k3 = MatMul(first, Wk)  v3 = MatMul(first, Wv)",
      .query = heads("q"),
      .key = heads("k"),
      .value = heads("v"),
      .mask = kMasks[1]};
  expectRewrite(block.text(), {"Attention"}, kRuntime, kTrials);
}

TEST(FuseAttention, KeepsAProjectionThatIsNeededElsewhere) {
  EXPECT_EQ(expectFused({.outputs = ", float[B,S,8] q3"}, kRuntime).count("MultiHeadAttention"), 1U);
}

Block cached() {
  return {.inputs = ", float[B,2,P,4] pk, float[B,2,P,4] pv",
          .outputs = ", float[B,2,T,4] k, float[B,2,T,4] v",
          .key = "kr = Reshape(k3, cut)  kn = Transpose<perm=[0,2,1,3]>(kr)  k = Concat<axis=2>(pk, kn)",
          .value = "vr = Reshape(v3, cut)  vn = Transpose<perm=[0,2,1,3]>(vr)  v = Concat<axis=-2>(pv, vn)",
          .mask = kMasks[1]};
}

const Trials kCacheTrials{
    .sizes = {{{"B", 2}, {"S", 3}, {"P", 0}}, {{"B", 3}, {"S", 1}, {"P", 5}}, {{"B", 1}, {"S", 2}, {"P", 1}}}};

TEST(FuseAttention, TakesInTheCache) {
  expectRewrite(cached().text(), {"MatMul", "MatMul", "MatMul", "MultiHeadAttention"}, kRuntime, kCacheTrials);
  expectRewrite(cached().text(), {"MatMul", "MatMul", "MatMul", "Add", "Add", "Attention"}, kOpset23, kCacheTrials);
}

TEST(FuseAttention, LeavesACacheThatItsOwnBiasReads) {
  Block block = cached();
  block.mask = "size = ReduceMax<axes=[2,3]>(k)  masked = Add(scores, size)";
  for (const Options& options : {kRuntime, kOpset23}) expectFused(block, options, kCacheTrials);
}

// On WebGPU, MultiHeadAttention without a past leaves its present outputs unfilled.
TEST(FuseAttention, LeavesTheFirstCacheToOtherNodes) {
  const Slimmed slimmed = expectFused({.outputs = cached().outputs, .mask = kMasks[1]}, kRuntime);
  EXPECT_EQ(slimmed.count("Transpose"), 2U) << slimmed.text;
}

/// Masks hold 0, 1 and 2, at random places.
const Trials kMaskTrials{.sizes = {{{"B", 9}, {"S", 2}, {"M", 9}, {"U", 2}},
                                   {{"B", 3}, {"S", 7}, {"M", 1}, {"U", 7}},
                                   {{"B", 8}, {"S", 3}, {"M", 8}, {"U", 1}},
                                   {{"B", 4}, {"S", 1}, {"M", 4}, {"U", 1}}},
                         .integerLimit = 3,
                         .tolerance = 2e-3};  // -10000 rounds the scores of a row whose keys are all masked

/// The inputs of the packed operator: 3 without a mask, 4 with mask_index, and 6 with an attention bias.
size_t inputsOfPackedAttention(const Block& block) {
  const auto model = importText(block.text());
  Report report;
  Stopwatch stopwatch(report);
  slimModel(*model, kRuntime, report, stopwatch);
  const auto& nodes = model->graph->sort();
  const auto packed = std::ranges::find(nodes, Op::MsAttention, &Node::op);
  return packed != nodes.end() ? (*packed)->inputs().size() : 0;
}

TEST(PaddingMask, BecomesTheMaskIndex) {
  Ops ops{"Shape", "Shape",     "Concat", "Gather", "Gather",
          "Sub",   "ReduceMax", "Gather", "Add"};  // the check of the sizes
  ops.insert(ops.end(), {"Cast", "Cast", "Attention"});
  expectRewrite(Block().text(), ops, kRuntime, kMaskTrials);
  for (const std::string mask : {
           "bias = Where(keep, zero, lowest)",
           "bias = Where(keep, lowest, zero)",
           "bias = Where(keep, zero, small)",
           "bias = Where(keep, zero, ninf)",
           "mild = Neg(two)  bias = Where(keep, zero, mild)",
           "f = Cast<to=1>(keep)  d = Sub(one, f)  bias = Mul(d, lowest)",
           "f = Cast<to=1>(m4)  d = Sub(one, f)  drop = Cast<to=9>(d)  bias = Where(drop, lowest, zero)",
           "flags = Cast<to=9>(m)  flat = Where(flags, zero, lowest)  bias = Unsqueeze(flat, middle)",
           "square = Concat<axis=0>(s, s)  wide = Expand(keep, square)  bias = Where(wide, zero, lowest)",
       }) {
    SCOPED_TRACE(mask);
    const Block block{.mask = mask + "  masked = Add(scores, bias)"};
    expectFused(block, kRuntime, kMaskTrials);
    EXPECT_EQ(inputsOfPackedAttention(block), 4U);
  }
}

TEST(PaddingMask, IsRepeatedWhereItBroadcasts) {
  for (const std::string dims : {"1,1,1,S", "S", "B,1,1,1", "M,1,1,U"}) {
    SCOPED_TRACE(dims);
    const Block block{
        .inputs = ", bool[" + dims + "] given",
        .mask = "masked = Where(given, scores, lowest)",
        .context = R"(c = MatMul(p, v)  t = Transpose<perm=[0,2,1,3]>(c)  width = Constant<value_ints=[8]>()
                                    target = Concat<axis=0>(b, rest, width)  y = Reshape(t, target))"};
    expectFused(block, kRuntime, kMaskTrials);
    EXPECT_EQ(inputsOfPackedAttention(block), 4U);
  }
}

TEST(PaddingMask, OfIntegersGivesAnErrorForANumberThatItCannotExpress) {
  for (const auto& [fill, refused] : {std::pair("small", Ints{2, 3, -1, -2}), std::pair("lowest", Ints{2, 3})}) {
    const Block block{.mask = fmt::format(
                          "f = Cast<to=1>(m4)  d = Sub(one, f)  bias = Mul(d, {})  masked = Add(scores, bias)", fill)};
    EXPECT_EQ(expectFused(block, kRuntime).count("Attention"), 1U);
    const TempDir folder;
    writeText(folder / "raw.onnx", block.text());
    slim(folder / "raw.onnx", folder / "slim.onnx", kRuntime);
    const Session session = Session::ofFile(folder / "slim.onnx");
    const auto runWith = [&](int64_t flag) {
      const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 2, 8}, std::vector<double>(16, 1));
      session.run({{"x", x}, {"m", Tensor::list({1, flag}).reshaped({1, 2})}}, {"y"});
    };
    EXPECT_NO_THROW(runWith(0));
    for (const int64_t flag : refused) EXPECT_THROW(runWith(flag), RuntimeFailure) << fill << " " << flag;
  }
}

// ONNX Runtime's quantizer would drop the attention bias of the packed operator.
TEST(PaddingMask, AnyOtherAddendKeepsMultiHeadAttention) {
  const std::string chosen = "masked = Where(given, scores, lowest)";
  for (const Block& block : std::vector<Block>{
           {.mask = "f = Cast<to=1>(m4)  d = Sub(f, one)  bias = Mul(d, two)  masked = Add(scores, bias)"},
           {.mask = "f = Cast<to=1>(m4)  bias = Mul(f, small)  masked = Add(scores, bias)"},
           {.mask = "n = Add(m4, m4)  f = Cast<to=1>(n)  d = Sub(one, f)  bias = Mul(d, small)  masked = Add(scores, "
                    "bias)"},
           {.mask = "bias = Where(keep, one, small)  masked = Add(scores, bias)"},
           {.mask = "bias = Where(keep, zero, two)  masked = Add(scores, bias)"},
           {.inputs = ", float[B,1,1,S] given", .mask = "masked = Add(scores, given)"},
           {.inputs = ", bool[B,1,S,S] given", .mask = chosen},
           {.inputs = ", bool[B,2,1,S] given", .mask = chosen},
           {.inputs = ", bool[B,1,S,1] given", .mask = chosen},
           {.inputs = ", bool[S,S] given", .mask = chosen},
       }) {
    SCOPED_TRACE(block.inputs + block.mask);
    const Slimmed slimmed = expectFused(block, kRuntime, kMaskTrials);
    EXPECT_EQ(slimmed.count("MultiHeadAttention"), 1U);
    EXPECT_NE(formatNearMisses(slimmed.report).find("more than a provable padding mask"), std::string::npos);
  }
}

TEST(FuseAttention, CrossAttentionOverGivenKeysAndABatchThatMayBroadcast) {
  for (const std::string batch : {"B", "1"}) {
    const Block block{.inputs = fmt::format(", float[{0},2,T,4] k, float[{0},2,T,4] v", batch),
                      .key = "",
                      .value = "",
                      .mask = kMasks[1]};
    for (const Options& options : {kRuntime, kOpset23}) expectFused(block, options);
  }
}

TEST(FuseAttention, StaysRightWhereTheMaskEnlargesTheBatch) {
  const Block block{.inputs = ", float[M,1,1,S] extra", .mask = "masked = Add(scores, extra)"};
  for (const Options& options : {kRuntime, kOpset23}) {
    expectFused(
        block, options,
        {.sizes = {{{"B", 1}, {"M", 3}, {"S", 2}}, {{"B", 3}, {"M", 1}, {"S", 2}}, {{"B", 2}, {"M", 2}, {"S", 4}}}});
  }
}

/// 4 query heads of size 2, and 2 key heads that are repeated along `axis`.
Block grouped(int axis) {
  const auto repeated = [&](const std::string& name) {
    return fmt::format(
        "{0}a = Constant<value_ints=[{1}]>()  {0}u = Unsqueeze({0}2, {0}a)  {0}e = Expand({0}u, five)  {0} = "
        "Reshape({0}e, four)",
        name, axis);
  };
  return {.inputs = ", float[B,2,T,2] k2, float[B,2,T,2] v2",
          .outputs = ", float[?,?] proof",  // that the namesakes are equal
          .project = Block().project + R"(  kv = Concat<axis=1>(k2, v2)  rows = Flatten(kv)  more = Flatten(x)
                                            proof = Concat<axis=1>(rows, more))",
          .query = R"(many = Constant<value_ints=[0,0,4,2]>()  qr = Reshape(q3, many)  q = Transpose<perm=[0,2,1,3]>(qr)
                      five = Constant<value_ints=[1,2,2,1,1]>()  four = Constant<value_ints=[0,4,-1,2]>())",
          .key = repeated("k"),
          .value = repeated("v"),
          .mask = kMasks[1]};
}

TEST(FuseAttention, GroupsHeadsOnlyWhereNeighborsShareAKey) {
  EXPECT_EQ(expectFused(grouped(2), kOpset23).count("Expand"), 0U);
  EXPECT_EQ(expectFused(grouped(2), kRuntime).count("Gather"), 2U);
  EXPECT_EQ(expectFused(grouped(1), kOpset23).count("Expand"), 2U);
}

TEST(FuseAttention, TakesInputsWhoseDimsHaveNoNames) {
  const Block block{.inputs = ", float[M,1,1,U] extra",
                    .mask = "masked = Add(scores, extra)",
                    .context = R"(c = MatMul(p, v)  t = Transpose<perm=[0,2,1,3]>(c)  width = Constant<value_ints=[8]>()
                                  target = Concat<axis=0>(b, rest, width)  y = Reshape(t, target))"};
  const Trials trials{.sizes = {{{"B", 3}, {"M", 3}, {"S", 2}, {"U", 2}}, {{"B", 3}, {"M", 1}, {"S", 4}, {"U", 1}}}};
  EXPECT_EQ(expectFused(block, kRuntime, trials).count("Add"), 0U);
}

TEST(FuseAttention, RepeatsGroupedHeadsBesideABiasForEachHead) {
  Block block = grouped(2);
  block.inputs += ", float[1,4,1,T] slopes";
  block.mask = "masked = Add(scores, slopes)";
  EXPECT_EQ(expectFused(block, kOpset23).count("Gather"), 2U);
}

TEST(FuseAttention, TakesKeysThatAreReshapedToTheQueriesBatch) {
  const Block block{
      .inputs = ", float[B,T,8] memory",
      .project =
          R"(q3 = MatMul(x, Wq)  k3 = MatMul(memory, Wk)  v3 = MatMul(memory, Wv)  length = Shape<start=1, end=2>(memory)
                                  theirs = Concat<axis=0>(b, length, rest, c4))",
      .query = kQueries[1],
      .key = "kr = Reshape(k3, theirs)  k = Transpose<perm=[0,2,1,3]>(kr)",
      .value = "vr = Reshape(v3, theirs)  v = Transpose<perm=[0,2,1,3]>(vr)",
      .mask = kMasks[1]};
  expectFused(block, kRuntime);
}

TEST(FuseAttention, StaysRightWhereKeysOrValuesEnlargeTheResult) {
  const Block larger{
      .inputs = ", float[C,2,T,4] k, float[C,2,T,4] v",
      .key = "",
      .value = "",
      .mask = kMasks[1],
      .context = R"(c = MatMul(p, v)  t = Transpose<perm=[0,2,1,3]>(c)  width = Constant<value_ints=[8]>()
                                   target = Concat<axis=0>(b, rest, width)  y = Reshape(t, target))"};
  expectFused(larger, kRuntime,
              {.sizes = {{{"B", 1}, {"C", 3}, {"S", 1}, {"T", 2}}, {{"B", 2}, {"C", 2}, {"S", 3}, {"T", 2}}}});
  expectNotFused({.inputs = ", float[3,1,2,S,4] v",
                  .value = "",
                  .mask = kMasks[1],
                  .context = "c = MatMul(p, v)  first = ReduceMax<axes=[0], keepdims=0>(c)  t = "
                             "Transpose<perm=[0,2,1,3]>(first)  y = Reshape(t, join)"},
                 "may change the shape of the scores");
}

TEST(FuseAttention, DeclinesHeadsThatMayBeEmpty) {
  expectNotFused({.inputs = ", float[B,2,S,D] q, float[B,2,S,D] k", .query = "", .key = "", .mask = kMasks[1]},
                 "its heads may be empty");
}

TEST(FuseAttention, TakesAMaskForEachWindow) {
  const Block block{
      .inputs = ", float[1,2,1,S,S] windows",
      .outputs = ", float[?,?,?] proof",  // that the namesakes are equal
      .project = R"(both = Concat<axis=0>(x, x)  q3 = MatMul(both, Wq)  k3 = MatMul(both, Wk)  v3 = MatMul(both, Wv)
                    square = ReduceMax<axes=[0,1], keepdims=0>(windows)  rows = ReduceMax<axes=[0], keepdims=0>(x)
                    mixed = MatMul(square, rows)  proof = Concat<axis=0>(mixed, x))",
      .mask =
          R"(five = Concat<axis=0>(rest, c2, c2, s, s)  four = Concat<axis=0>(rest, c2, s, s)  apart = Reshape(scores, five)
                               sum = Add(apart, windows)  masked = Reshape(sum, four))"};
  for (const Options& options : {kRuntime, kOpset23})
    expectFused(block, options, {.sizes = {{{"B", 2}, {"S", 3}}, {{"B", 1}, {"S", 2}}}});
}

TEST(FuseAttention, KeepsSharedWeightsShared) {
  const auto layer = [](const std::string& in, const std::string& out) {
    std::string nodes;
    for (const char* part : {"q", "k", "v"}) {
      nodes += fmt::format(
          "{0}{2}m = MatMul({1}, W{2})  {0}{2}r = Reshape({0}{2}m, cut)  {0}{2} = Transpose<perm=[0,2,{3}]>({0}{2}r)\n",
          out, in, part, *part == 'k' ? "3,1" : "1,3");
    }
    return nodes +
           fmt::format(
               R"({0}s = MatMul({0}q, {0}k)  {0}d = Mul({0}s, scale)  {0}p = Softmax({0}d)  {0}c = MatMul({0}p, {0}v)
        {0}t = Transpose<perm=[0,2,1,3]>({0}c)  {0} = Reshape({0}t, join) )",
               out);
  };
  const Report report =
      expectRewrite(
          atOpset(17, R"(g (float[B,S,80] x, float[80,80] Wq, float[80,80] Wk, float[80,80] Wv) => (float[B,S,80] y)
      <int64[4] cut = {0,0,2,40}, int64[3] join = {0,0,80}, float scale = {0.001}> {)" +
                          layer("x", "h") + layer("h", "y") + "}"),
          {"Attention", "Attention"}, kRuntime, kTrials)
          .report;
  EXPECT_LT(report.after.bytes, report.before.bytes + 2000);
}

TEST(FuseAttention, LetsOnnxSeeTheWidthOfTheValues) {
  const Block reshaped{.outputs = ", float[?,?,?] v3",
                       .project = R"(q3 = MatMul(x, Wq)  k3 = MatMul(x, Wk)  flat = Flatten<axis=2>(x)  rows = Cos(flat)
                           size = Shape(x)  v3 = Reshape(rows, size))"};
  EXPECT_EQ(slimSoundly(reshaped.text(), kOpset23, kTrials).count("Attention"), 1);

  const Block given{.inputs = ", float[B,S,W] v3", .project = "q3 = MatMul(x, Wq)  k3 = MatMul(v3, Wk)"};
  const Trials eightWide{.sizes = {{{"B", 2}, {"S", 3}, {"W", 8}}}, .tolerance = 1e-4};
  EXPECT_EQ(slimSoundly(given.text(), kOpset23, eightWide).count("Attention"), 1);

  const Block hidden{.project = reshaped.project};
  EXPECT_EQ(slimSoundly(hidden.text(), {.opset = 23, .inferShapes = false}, kTrials).count("Attention"), 1);
}

TEST(FuseAttention, TakesScoresWhoseShapeIsNeeded) {
  for (const Options& options : {kRuntime, kOpset23})
    expectFused({.outputs = ", int64[4] dims", .weights = "dims = Shape(scores)  p = Softmax<axis=-1>(masked)"},
                options);
}

TEST(FuseAttention, DeclinesNearMisses) {
  expectNotFused({.weights = "p = Softmax<axis=2>(masked)"}, "not over the keys");
  expectNotFused({.outputs = ", float[B,2,S,S] p"}, "is also needed elsewhere");
  expectNotFused({.outputs = ", float[B,2,S,S] scores"}, "is also needed elsewhere");
  expectNotFused({.mask = "masked = Where(keep, scores, small)"}, "does not absorb every score");
  expectNotFused({.mask = "masked = Where(keep, scores, zero)"}, "does not absorb every score");
  expectNotFused({.mask = "f = Cast<to=1>(m4)  masked = Mul(scores, f)"}, "Mul giving 'masked' stands between");
  expectNotFused({.mask = "f = Cast<to=1>(m4)  masked = Sub(f, scores)"}, "Sub giving 'masked' stands between");
  expectNotFused({.weights = "given = Softmax(masked)  p = Transpose<perm=[0,1,3,2]>(given)"}, "stands between");
  expectNotFused({.weights = "given = Softmax(masked)  nan = IsNaN(given)  p = Where(nan, one, given)"},
                 "stands between the Softmax and the product");
  expectNotFused({.context = R"(t = Einsum<equation="bnsd,bnst->btnd">(v, p)  y = Reshape(t, join))"},
                 "are not known to multiply");
}

}  // namespace
}  // namespace onnxslim::test
