#include "runtime/looping_session.hpp"

#include <algorithm>
#include <utility>

namespace onnxslim {

std::vector<std::vector<Tensor>> LoopingSession::run(std::vector<NamedTensor> inputs, std::vector<std::string> outputs,
                                                     const std::vector<Feedback>& feedback) {
  for (NamedTensor& kept : std::exchange(kept_, {})) {
    if (std::ranges::count(inputs, kept.name, &NamedTensor::name) == 0) inputs.push_back(std::move(kept));
  }
  const size_t wanted = outputs.size();
  for (const Feedback& link : feedback) outputs.push_back(link.output);
  std::vector<std::vector<Tensor>> results = session_.run(inputs, outputs);
  for (size_t i = 0; i < feedback.size(); ++i) kept_.push_back({feedback[i].input, results[wanted + i].at(0)});
  results.resize(wanted);
  return results;
}

}  // namespace onnxslim
