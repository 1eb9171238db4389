#include "rewrite/pattern.hpp"

#include <gtest/gtest.h>

#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// A graph whose output is y, and three captures to match it with.
class Patterns : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  Value* graph(const std::string& nodes) {
    model_ = importText(atOpset(17, R"(g (float[4,4] p, float[4,4] q, float[4,4] r, float[4] row) => (float[] y)
        <float two = {2}, float nearlyTwo = {2.000001}, float[1,1] flatTwo = {2}, float[1,1,1] deepTwo = {2},
         float[4] twos = {2,2,2,2}> {)" +
                                        nodes + "}"));
    Inference(*model_).run();
    return model_->graph->outputs()[0];
  }

  bool matches(const Pattern& pattern, const std::string& nodes) { return pattern.match(graph(nodes)).has_value(); }

  /// The names of a, b and c, with "-" for one that is not bound.
  std::string captured(const Match& match) const {
    std::string names;
    for (const Capture& capture : {a, b, c}) names += match[capture] != nullptr ? match[capture]->name : "-";
    return names;
  }

  Names allMatches(const Pattern& pattern, const std::string& nodes) {
    Names found;
    pattern.anyMatch(graph(nodes), [&](const Match& match) {
      found.push_back(captured(match));
      return false;
    });
    return found;
  }

  Names innerNodes(const Pattern& pattern, const std::string& nodes) {
    const Match match = pattern.match(graph(nodes)).value();
    Names results;
    for (const Node* node : match.innerNodes()) results.push_back(node->output()->name);
    return results;
  }

  /// What a rule makes of the node that computes y, and how many nodes it proposes.
  std::pair<Verdict, size_t> applied(const Rule& tried, const std::string& nodes) {
    Node& root = *graph(nodes)->producer;
    Inference inference(*model_);
    const Settings settings;
    Patch patch(*model_, inference, settings, root);
    Verdict verdict = tried.apply(root, patch);
    return {std::move(verdict), patch.nodes().size()};
  }

  Capture a, b, c;

 private:
  std::unique_ptr<Model> model_;
};

TEST_F(Patterns, CommuteOnlyOperatorsThatDo) {
  EXPECT_EQ(allMatches(Add(a, b), "y = Add(p, q)"), (Names{"pq-", "qp-"}));
  EXPECT_EQ(allMatches(Add(a, b), "y = Add(p, p)"), Names{"pp-"});
  EXPECT_EQ(allMatches(Sub(a, b), "y = Sub(p, q)"), Names{"pq-"});
  EXPECT_EQ(allMatches((Add | Sub)(Neg(a), b), "n = Neg(p)  y = Add(q, n)"), Names{"pq-"});
  EXPECT_FALSE(matches((Add | Sub)(Neg(a), b), "n = Neg(p)  y = Sub(q, n)"));
  EXPECT_FALSE(matches(Add(a, b), "y = Mul(p, q)"));
}

TEST_F(Patterns, BindACaptureToOneValue) {
  EXPECT_TRUE(matches(Mul(a, Tanh(a)), "t = Tanh(p)  y = Mul(t, p)"));
  EXPECT_FALSE(matches(Mul(a, Tanh(a)), "t = Tanh(p)  y = Mul(t, q)"));
  const Pattern named = Neg(a).as(b);
  EXPECT_EQ(allMatches(Sub(named, named), "n = Neg(p)  y = Sub(n, n)"), Names{"pn-"});
  EXPECT_FALSE(matches(Sub(named, named), "n = Neg(p)  m = Neg(p)  y = Sub(n, m)"));
}

TEST_F(Patterns, TakeBackAnEarlierChoiceWhenALaterPartFails) {
  EXPECT_EQ(allMatches(Sub(Mul(a, b), Add(a, c)), "m = Mul(p, q)  s = Add(r, q)  y = Sub(m, s)"), Names{"qpr"});
  EXPECT_EQ(allMatches(Sub(anyOf({Neg(a).as(b), a}), a), "n = Neg(p)  y = Sub(n, n)"), Names{"n--"});
}

TEST_F(Patterns, TryAnOptionalNodeFirst) {
  EXPECT_EQ(allMatches(Tanh(maybe(Sub(a, b))), "s = Sub(p, q)  y = Tanh(s)"), (Names{"pq-", "s--"}));
  EXPECT_EQ(allMatches(Tanh(maybe(Sub(a, b).as(c))), "y = Tanh(p)"), Names{"p--"});
}

TEST_F(Patterns, CountInputs) {
  EXPECT_FALSE(matches(Gemm(a, b), "y = Gemm(p, q, r)"));
  EXPECT_FALSE(matches(Gemm(a, b, anything()), "y = Gemm(p, q)"));
  EXPECT_EQ(allMatches(Gemm(a, b, ifGiven(c)), "y = Gemm(p, q, r)"), Names{"pqr"});
  EXPECT_EQ(allMatches(Gemm(a, b, ifGiven(c)), "y = Gemm(p, q)"), Names{"pq-"});
  EXPECT_FALSE(matches(Gemm(a, b, ifGiven(constant())), "y = Gemm(p, q, r)"));
  EXPECT_TRUE(matches(Clip(a, ifGiven(b), 2), "y = Clip(p, , two)"));
  EXPECT_TRUE(matches(Gemm(a, anyOthers()), "y = Gemm(p, q, r)"));
}

TEST_F(Patterns, MatchOnlyTheFirstOutputOfANode) {
  const Pattern pattern = Neg(LayerNormalization(anyOthers()));
  EXPECT_TRUE(matches(pattern, "n, mean = LayerNormalization(p, row)  y = Neg(n)"));
  EXPECT_FALSE(matches(pattern, "n, mean = LayerNormalization(p, row)  y = Neg(mean)"));
  EXPECT_FALSE(pattern.match(nullptr).has_value());
}

TEST_F(Patterns, TellConstantsApart) {
  EXPECT_TRUE(matches(Pow(a, 2), "y = Pow(p, flatTwo)"));
  EXPECT_FALSE(matches(Pow(a, 2), "y = Pow(p, deepTwo)"));  // it adds an axis
  EXPECT_FALSE(matches(Pow(a, 2), "y = Pow(p, nearlyTwo)"));
  EXPECT_TRUE(matches(Pow(a, about(2)), "y = Pow(p, nearlyTwo)"));
  EXPECT_FALSE(matches(Pow(a, about(2.001)), "y = Pow(p, two)"));
  EXPECT_FALSE(matches(Pow(a, scalar()), "y = Pow(p, twos)"));
  EXPECT_TRUE(matches(Pow(a, constant()), "y = Pow(p, twos)"));
  EXPECT_FALSE(matches(Pow(a, constant()), "y = Pow(p, row)"));
  EXPECT_EQ(Add(a, scalar(b)).match(graph("y = Add(two, p)")).value().number(b), 2);
}

TEST_F(Patterns, TestAttributes) {
  const std::string gemm = "y = Gemm<transA = 1, alpha = 0.1>(p, q)";
  EXPECT_TRUE(matches(Gemm(a, b).with("transA", 1).with("alpha", 0.1).withDefault("transB", 0), gemm));
  EXPECT_FALSE(matches(Gemm(a, b).with("transB", 0), gemm));
  EXPECT_FALSE(matches(Gemm(a, b).withDefault("transA", 0), gemm));
  EXPECT_FALSE(matches(Gemm(a, b).withDefault("alpha", 1), gemm));
  const std::string pad = R"(s = Shape(p)  t = Concat<axis = 0>(s, s)  y = Pad<mode = "edge">(p, t))";
  EXPECT_TRUE(matches(Pad(anyOthers()).with("mode", "edge"), pad));
  EXPECT_FALSE(matches(Pad(anyOthers()).withDefault("mode", "constant"), pad));
}

TEST_F(Patterns, TestValuesAndNodes) {
  EXPECT_EQ(allMatches(Add(a.ofRank(1), b), "y = Add(p, row)"), Names{"rowp-"});
  const auto isComputedByUnary = [](const Node& node) { return isUnary(node.op); };
  EXPECT_EQ(allMatches(Add(a.where(isComputedByUnary), b), "n = Neg(q)  y = Add(p, n)"), Names{"np-"});
}

TEST_F(Patterns, FindFactorsHoweverTheyAreNested) {
  const Pattern pattern = multiplied({Tanh(a), a, ifGiven(b)});
  EXPECT_EQ(allMatches(pattern, "t = Tanh(p)  m = Mul(q, t)  y = Mul(p, m)"), Names{"pq-"});
  EXPECT_EQ(allMatches(pattern, "t = Tanh(p)  y = Mul(p, t)"), Names{"p--"});
  for (const std::string factor : {"r", "two"}) {
    const std::string nodes = "t = Tanh(p)  m = Mul(q, t)  n = Mul(p, " + factor + ")  y = Mul(m, n)";
    EXPECT_FALSE(matches(pattern, nodes));
    EXPECT_EQ(allMatches(multiplied({Tanh(a), a, anyOthers()}), nodes), Names{"p--"});
  }
  EXPECT_FALSE(matches(multiplied({a, anyOthers()}), "y = Div(p, q)"));
}

TEST_F(Patterns, ListInnerNodesOnceAndWithoutSharedOnes) {
  const std::string nodes = "n = Neg(p)  t = Tanh(n)  y = Mul(t, n)";
  EXPECT_EQ(innerNodes(Mul(Tanh(Neg(a)), Neg(a)), nodes), (Names{"t", "n"}));
  EXPECT_EQ(innerNodes(Mul(Tanh(shared(Neg(a))), b), nodes), Names{"t"});
  EXPECT_EQ(innerNodes(Mul(shared(Tanh(Neg(a))), b), nodes), Names{});
  EXPECT_EQ(innerNodes(Mul(anyOf({Tanh(Sqrt(a)), a}), b), nodes), Names{});
  EXPECT_EQ(innerNodes(multiplied({a, b, c}), "m = Mul(p, q)  y = Mul(m, r)"), Names{"m"});
}

TEST_F(Patterns, RefuseToBeBuiltWrongly) {
  EXPECT_THROW(Gemm(anyOthers(), a), std::logic_error);
  EXPECT_THROW(maybe(a), std::logic_error);
}

TEST_F(Patterns, GiveARuleItsRoots) {
  const auto rootsOf = [](const Pattern& pattern) {
    return rule("test", pattern, [](const Match&, Patch&) { return Verdict::noMatch(); }).roots;
  };
  EXPECT_EQ(rootsOf(Tanh(Neg(a)).as(b).ofRank(2)), std::vector{Op::Tanh});
  EXPECT_EQ(rootsOf(maybe((Add | Sub)(Neg(a), b))), (std::vector{Op::Add, Op::Neg, Op::Sub}));
  EXPECT_EQ(rootsOf(shared(Neg(a))), std::vector{Op::Neg});
  EXPECT_EQ(rootsOf(multiplied({a, b})), (std::vector{Op::Div, Op::Mul}));
  EXPECT_TRUE(rootsOf(maybe(Neg(a))).empty());  // which stands for all
}

TEST_F(Patterns, LetARuleGoOnAfterAMatchThatItDeclines) {
  const Rule needsRow = rule("test", Add(a, b), [&](const Match& match, Patch& patch) {
    Value* negated = patch.add(Op::Neg, {match[a]});
    if (match[a]->constant) return Verdict::noMatch();
    return match[a]->fact.hasRank(1) ? replaceWith(match, negated, patch) : Verdict::decline("it is no row");
  });
  const auto [second, proposed] = applied(needsRow, "y = Add(p, row)");
  EXPECT_TRUE(second.rewrites);
  EXPECT_EQ(proposed, 1U);
  EXPECT_EQ(applied(needsRow, "y = Add(p, two)").first.reason, "it is no row");
  const Verdict other = applied(needsRow, "y = Sub(p, row)").first;
  EXPECT_FALSE(other.rewrites);
  EXPECT_EQ(other.reason, "");
}

TEST_F(Patterns, MakeARuleSwallowItsInnerNodes) {
  const auto mish = [](const std::string& outputs) {
    return atOpset(18, "g (float[N] x) => (" + outputs + ") { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }");
  };
  expectRewrite(mish("float[N] y"), {"Mish"});
  expectUnchanged(mish("float[N] y, float[N] s"));
}

}  // namespace
}  // namespace onnxslim::test
