#pragma once

#include "io/data_files.hpp"
#include "io/wire.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// Checks the TensorProto in `field` of `file`, enters its data in the skeleton's table, and returns its encoded stub.
std::string readTensor(WireReader& reader, const Field& field, const std::shared_ptr<const InputFile>& file,
                       DataFiles& dataFiles, Skeleton& skeleton);

/// Fills in the TensorProto in `field`, without its data. Throws Malformed.
void readTensorHeader(WireReader& reader, const Field& field, onnx::TensorProto& header);

}  // namespace onnxslim
