#include "fixture.hpp"

#include "infer/inference.hpp"
#include "io/writer.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/text_model.hpp"
#include "transforms/opset/opset.hpp"

namespace onnxslim::test {
namespace {

ModelSummary summaryOf(const std::filesystem::path& path) {
  ModelSummary summary = summarize(readModel(path).skeleton);
  summary.path = path;
  return summary;
}

std::string describe(const std::vector<PortSummary>& ports) {
  std::string text;
  for (const PortSummary& port : ports) {
    text += (text.empty() ? "" : "; ") + port.name + " " + port.type + "[";
    for (const PortSummary::Axis& axis : port.shape.value_or(std::vector<PortSummary::Axis>())) {
      if (text.back() != '[') text += ',';
      const auto* name = std::get_if<std::string>(&axis);
      const auto* size = std::get_if<int64_t>(&axis);
      text += size != nullptr ? std::to_string(*size) : (name != nullptr && !name->empty() ? *name : "?");
    }
    text += ']';
  }
  return text;
}

}  // namespace

Subject::Subject(const std::string& text) {
  writeText(original(), text);
  model_ = importModel(readModel(original()).skeleton, false).model;
}

std::string Subject::raise(int opset) {
  Inference inference(*model_);
  inference.run();
  const auto obstacle = applyTransform(raiseOpset(opset), *model_).obstacle;
  inference.run();
  return obstacle.value_or("");
}

Notes Subject::edit(const Edits& edits) {
  Report report;
  for (const Transform& each : editsBeforePasses(edits)) applyTransform(each, *model_).addTo(report);
  Inference(*model_).run();
  for (const Transform& each : editsAfterPasses(edits)) applyTransform(each, *model_).addTo(report);
  return report.notes;
}

std::filesystem::path Subject::write() {
  writeModel(exportModel(*model_, true), readModel(original()).files, folder_ / "new.onnx", {});
  return folder_ / "new.onnx";
}

Report Subject::report() {
  Report report;
  report.before = summaryOf(original());
  report.after = summaryOf(write());
  EXPECT_EQ(checkerComplaint(report.after.path), "") << printModel(report.after.path);
  return report;
}

Ops Subject::ops() {
  Ops ops;
  for (const auto& [op, count] : report().after.ops) ops.insert(ops.end(), count, op);
  return ops;
}

std::string Subject::inputs() { return describe(report().after.inputs); }

std::string Subject::outputs() { return describe(report().after.outputs); }

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

}  // namespace onnxslim::test
