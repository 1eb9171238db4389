#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "onnxslim/error.hpp"
#include "tensor/tensor.hpp"

struct OrtSession;

namespace onnxslim {

/// ONNX Runtime refused a model or a run. Failing to load the library itself is a plain Error.
class RuntimeFailure : public Error {
 public:
  using Error::Error;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Whether the runtime rewrites a model as it loads it. `Default` is what its users get: all of its optimizations.
/// `Timed` is the same on one thread.
enum class RuntimeLevel : uint8_t { Unoptimized, Default, Timed };

/// A model loaded into ONNX Runtime's CPU provider, with the runtime's own optimizations off unless a level is given.
/// The library is loaded by the first session.
class Session {
 public:
  /// A small encoded model. It gets one thread, so that its results are the same bits every time, and a run that
  /// needs more than a few hundred megabytes fails. Other threads' small sessions wait until it is gone.
  static Session ofBytes(const std::string& encoded);
  /// These two load a whole model, with no limit on memory.
  static Session ofModel(std::span<const std::byte> encoded, RuntimeLevel level = RuntimeLevel::Unoptimized);
  static Session ofFile(const std::filesystem::path& path, RuntimeLevel level = RuntimeLevel::Unoptimized);

  /// Of the inputs that have no default. The type of one that is no tensor is undefined.
  std::map<std::string, DataType> inputTypes() const;

  /// The tensors of each named output: one, or a sequence's items.
  std::vector<std::vector<Tensor>> run(const std::vector<NamedTensor>& inputs,
                                       const std::vector<std::string>& outputs) const;
  /// The processor time of one run for all outputs, in seconds. A short run is repeated, and this gives the mean.
  double time(const std::vector<NamedTensor>& inputs) const;
  /// Whether the output at this index is a tensor, and not a sequence, a map or an optional.
  bool givesTensor(size_t index) const;

 private:
  Session(std::shared_ptr<OrtSession> session, bool spills) : session_(std::move(session)), spills_(spills) {}

  std::shared_ptr<OrtSession> session_;
  /// Whether large results go to a scratch file.
  bool spills_;
};

}  // namespace onnxslim
