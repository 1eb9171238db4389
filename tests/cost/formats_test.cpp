#include "cost/costs.hpp"
#include "onnxslim/error.hpp"

namespace onnxslim::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kLinear = "g (float[n,4] x, float[4,250] W) => (float y) { y = MatMul(x, W) }";

/// The name is that of a node, an operator and a dim.
CostReport costWithName(const std::string& name) {
  const auto model =
      importText(R"(<opset_import: ["" : 18, "my" : 1]> g (float[n] x) => (float y) { a = Relu(x) y = my.Op(a) })");
  model->graph->nodes()[0]->name = name;
  model->graph->nodes()[1]->type = name;
  model->graph->inputPorts[0].declared.axes->front().name = name;
  return analyze(*model, {});
}

TEST(CostTable, SetsTotalsSideBySide) {
  const std::string table =
      formatCostTable(costOf(kLinear, {.dims = {{"n", 4}}}), costOf(kLinear, {.dims = {{"n", 3}}}));
  EXPECT_THAT(table, ContainsRegex("\nMAC +4.00 k +3.00 k +-25.0%\n"));
  EXPECT_THAT(table, HasSubstr("After: Counted with n=3."));
  EXPECT_THAT(formatCostTable(costOf(kLinear)), ContainsRegex("\nMAC +1000\\*n\n"));
}

TEST(CostTable, EscapesNames) {
  const std::string table = formatCostTable(costWithName("\033[2J"));
  EXPECT_THAT(table, HasSubstr("\\x1b[2J"));
  EXPECT_THAT(table, Not(HasSubstr("\033")));
}

TEST(CostJson, HoldsNumbersOrFormulas) {
  EXPECT_THAT(
      formatCostJson(costOf(kLinear, {.dims = {{"n", 2}}})),
      StartsWith(
          R"({"mac":2000,"alu":0,"exp_log":0,"div":0,"trig":0,"sqrt":0,"traffic_bytes":6032,"peak_activation_bytes":2032,)"));
  EXPECT_THAT(formatCostJson(costOf(kLinear)), StartsWith(R"({"mac":"1000*n",)"));
  EXPECT_THAT(formatCostJson(costWithName("\"\xff")),
              HasSubstr(R"("complete":false,"no_cost_model":{"my.\"\ufffd":1})"));
}

TEST(CostCsv, HasARowForEachNode) {
  EXPECT_EQ(formatCostCsv(costOf(kLinear, {.dims = {{"n", 2}}})),
            "node,op,scope,shape,runs,mac,alu,exp_log,div,trig,sqrt,weight_bytes,input_bytes,output_bytes,live_bytes,"
            "chain,missing\r\n"
            "\"y\",\"MatMul\",,\"float32[2, 250]\",1,2000,0,0,0,0,0,4000,32,2000,2032,,\r\n");
}

TEST(CostCsv, KeepsNamesAsText) {
  for (const std::string name : {"=cmd()", "+1", "-1", "@x", " =1"}) {
    const std::string csv = formatCostCsv(costWithName(name));
    EXPECT_THAT(csv, HasSubstr("\n\"'" + name + "\",\"Relu\""));
    EXPECT_THAT(csv, Not(HasSubstr("\"" + name)));
  }
  EXPECT_THAT(formatCostCsv(costWithName("\ta\",\n=b")), HasSubstr("\n\"\\x09a\"\",\\x0a=b\",\"Relu\""));
}

TEST(CostHtml, KeepsNamesAsText) {
  const std::string name = "\"><script>alert('a long name also stands in an attribute')</script>";
  const ModelSummary summary{.path = name, .ops = {{name, 1}}};
  const CostReport cost = costWithName(name);
  CostReport charted = costOf(kLinear, {.dims = {{"n", 2}}});
  charted.operators[0].op = name;
  for (const std::string& page :
       {formatCostHtml({summary, charted}), formatCostHtml({summary, cost}, {summary, cost})}) {
    EXPECT_THAT(page, HasSubstr("&#34;&#62;&#60;script&#62;alert(&#39;"));
    EXPECT_EQ(page.find("<script"), page.rfind("<script"));
    for (const char* link : {"src=", "href=", "url("}) EXPECT_THAT(page, Not(HasSubstr(link)));
  }
}

TEST(CostHtml, ChartsNumbersOnly) {
  const ModelSummary summary;
  EXPECT_THAT(formatCostHtml({summary, costOf(kLinear, {.dims = {{"n", 2}}})}), HasSubstr("<polyline"));
  EXPECT_THAT(formatCostHtml({summary, costOf(kLinear)}), HasSubstr("The charts need a size for every dim."));
}

TEST(ByteSize, ReadsUnits) {
  EXPECT_EQ(parseByteSize("4096"), 4096);
  EXPECT_EQ(parseByteSize("512KiB"), 524'288);
  EXPECT_EQ(parseByteSize("1.5 MB"), 1'500'000);
  EXPECT_EQ(parseByteSize("2m"), 2'097'152);
  for (const char* text : {"", "KiB", "-1", "nan", "inf", "1 parsec", "99999999999GiB"})
    EXPECT_THROW(parseByteSize(text), Error) << text;
}

}  // namespace
}  // namespace onnxslim::test
