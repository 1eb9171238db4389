#pragma once

#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "onnxslim/onnxslim.hpp"
#include "support/files.hpp"

namespace onnxslim::test {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

onnx::ModelProto parseText(const std::string& text);
onnx::ModelProto load(const fs::path& path);
/// Makes the folders on the way.
void save(const onnx::ModelProto& model, const fs::path& path);

/// Two products with the 16 KiB weights A and B, a small bias C, and an Identity to remove.
onnx::ModelProto twoLayers();
/// The same, but nothing reads B.
onnx::ModelProto twoLayersOneDead();

/// Appends the tensor's raw data to `folder / location`, and makes the tensor refer to it.
void moveOut(onnx::TensorProto& tensor, const fs::path& folder, const std::string& location);
/// Saves the model with all its initializers in one data file.
void saveExternal(onnx::ModelProto model, const fs::path& path, const std::string& location);
/// Empty if the tensor has no such entry.
std::string externalEntry(const onnx::TensorProto& tensor, const std::string& key);
void setExternalEntry(onnx::TensorProto& tensor, const std::string& key, const std::string& value);

/// The raw bytes of each initializer, by name. Reads external data without the product's reader.
std::map<std::string, std::string> weightsOf(const onnx::ModelProto& model, const fs::path& folder = {});
std::map<std::string, std::string> weightsIn(const fs::path& path);

/// Everything but folders under `folder`, hidden or not, by relative path.
Names filesUnder(const fs::path& folder);
/// The message of the Error that slimming throws; empty if it succeeds.
std::string failureOf(const fs::path& input, const fs::path& output, const Options& options = {});

testing::AssertionResult mentions(const std::string& text, const std::string& part);

}  // namespace onnxslim::test
