#pragma once

#include <gtest/gtest.h>

#include "onnxslim/report.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "transforms/edit/edits.hpp"

namespace onnxslim::test {

/// A model in text form that a test changes through the IR, with no pass run before or after.
class Subject {
 public:
  explicit Subject(const std::string& text);

  Model& model() { return *model_; }
  /// Why it was refused, or empty.
  std::string raise(int opset);
  Notes edit(const Edits& edits);

  std::filesystem::path original() const { return folder_ / "raw.onnx"; }
  /// Writes the model as it is now.
  std::filesystem::path write();
  /// The summaries of the original and of the model as it is now, which must pass ONNX's checker.
  Report report();
  Ops ops();
  /// As in "x float32[N,3]; y int64[]".
  std::string inputs();
  std::string outputs();

 private:
  TempDir folder_;
  std::unique_ptr<Model> model_;
};

testing::AssertionResult mentions(const std::string& text, const std::string& part);

}  // namespace onnxslim::test
