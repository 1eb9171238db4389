#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ir/model.hpp"

// Models in ONNX's text syntax. The IR version may be left out. A float input whose name starts with a capital letter
// becomes a weight of seeded random numbers, which are positive if the name starts with "Var".
namespace onnxslim::test {

std::string encodeText(const std::string& text);
void writeText(const std::filesystem::path& path, const std::string& text);
/// The IR of such a model, before any inference or pass.
std::unique_ptr<Model> importText(const std::string& text);

/// The model in a file as text, for failure messages and for tests that look at attributes.
std::string printModel(const std::filesystem::path& path);
/// What ONNX's checker, with strict shape inference, holds against the file. Empty if it passes.
std::string checkerComplaint(const std::filesystem::path& path);

}  // namespace onnxslim::test
