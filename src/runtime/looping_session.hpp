#pragma once

#include "runtime/runtime.hpp"

namespace onnxslim {

/// An output of one run that is an input of the next, as a decoder's cache is.
struct Feedback {
  std::string output;
  std::string input;
};

/// A Session that can keep outputs for its next run, so that they need not travel to its caller and back.
class LoopingSession {
 public:
  explicit LoopingSession(Session session) : session_(std::move(session)) {}

  std::map<std::string, DataType> inputs() const { return session_.inputTypes(); }
  double time(const std::vector<NamedTensor>& inputs) const { return session_.time(inputs); }

  /// As `Session::run`. What the last run has kept stands for the inputs that are not given.
  std::vector<std::vector<Tensor>> run(std::vector<NamedTensor> inputs, std::vector<std::string> outputs,
                                       const std::vector<Feedback>& feedback);

 private:
  Session session_;
  std::vector<NamedTensor> kept_;
};

}  // namespace onnxslim
