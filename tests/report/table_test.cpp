#include <gtest/gtest.h>

#include "onnxslim/report.hpp"
#include "report/port_rows.hpp"
#include "report/text_table.hpp"

namespace onnxslim {
namespace {

using Axes = std::vector<PortSummary::Axis>;
using Strings = std::vector<std::string>;

Report sampleReport() {
  Report report;
  report.before = {.bytes = 2'000'000, .nodes = 8, .ops = {{"Add", 3}, {"MatMul", 3}, {"Relu", 2}}};
  report.after = {.path = "slim.onnx", .bytes = 1'500'000, .nodes = 5, .ops = {{"Gemm", 3}, {"Relu", 2}}};
  report.after.inputs = {{"x", "float32", Axes{"batch", "", 8}}};
  report.after.outputs = {{"score", "int64", Axes{}}, {"any", "bool"}};
  report.notes = {"A note."};
  report.seconds = 0.126;
  return report;
}

Strings foldedNames(const Strings& names, const std::string& oddOneOut = "") {
  std::vector<PortSummary> ports;
  for (const std::string& name : names) ports.push_back({name, name == oddOneOut ? "int64" : "float32"});
  Strings folded;
  for (const PortSummary& port : foldRuns(ports)) folded.push_back(port.name);
  return folded;
}

TEST(Table, ShowsPortsOperatorsTotalsAndTime) {
  EXPECT_EQ(formatTable(sampleReport()), R"(Inputs   x      float32[batch, ?, 8]
Outputs  score  int64[]
         any    bool

Operator   Before    After      Change
----------------------------------------------
Add             3        0          -3
Gemm            0        3          +3
MatMul          3        0          -3
Relu            2        2
----------------------------------------------
Nodes           8        5          -3  -37.5%
Size      2.00 MB  1.50 MB  -500.00 kB  -25.0%

A note.
Wrote slim.onnx in 0.13 s.
)");
}

TEST(Table, ColoursGainsGreen) {
  EXPECT_NE(formatTable(sampleReport(), true).find("\033[32m-37.5%\033[0m"), std::string::npos);
}

TEST(Table, EscapesNamesFromTheModel) {
  Report report = sampleReport();
  report.after.inputs = {{"a\033[2J", "float32", Axes{"b\033"}}};
  report.after.ops["c\033"] = 1;
  report.after.path = "d\033";
  const std::string table = formatTable(report);
  EXPECT_EQ(table.find('\033'), std::string::npos);
  EXPECT_NE(table.find("a\\x1b[2J"), std::string::npos);
}

TEST(Table, HasNoPercentOfNothing) {
  Report report;
  report.after.nodes = 1;
  EXPECT_EQ(formatTable(report).find('%'), std::string::npos);
}

TEST(Table, AlignsWideCharacters) {
  TextTable table(2);
  table.addRow({{"入力"}, {"a"}});
  table.addRow({{"abcde"}, {"b"}});
  EXPECT_EQ(table.render(false), "入力   a\nabcde  b\n");
}

TEST(Table, RoundsSizesUpIntoTheNextUnit) {
  EXPECT_EQ(formatBytes(999), "999 B");
  EXPECT_EQ(formatBytes(999'999), "1.00 MB");
  EXPECT_EQ(formatBytes(2'800'000'000), "2.80 GB");
}

TEST(PortRows, FoldInterleavedRuns) {
  EXPECT_EQ(foldedNames({"ids", "p.8.key", "p.8.value", "p.9.key", "p.9.value", "p.10.key", "p.10.value", "mask"}),
            (Strings{"ids", "p.{8..10}.key", "p.{8..10}.value", "mask"}));
}

TEST(PortRows, DoNotFoldPairsGapsOrOtherTypes) {
  for (const Strings& names : {Strings{"x0", "x1"}, Strings{"x0", "x1", "x3"}, Strings{"x0", "x01", "x002"}}) {
    EXPECT_EQ(foldedNames(names), names);
  }
  EXPECT_EQ(foldedNames({"x0", "x1", "x2"}, "x1"), (Strings{"x0", "x1", "x2"}));
}

}  // namespace
}  // namespace onnxslim
