#include "report/phrases.hpp"

#include <fmt/format.h>

#include "support/text.hpp"
#include "support/wording.hpp"

namespace onnxslim {

std::string verdictOf(const CheckReport& check) {
  std::string text = fmt::format("The check {} on {}", check.passed() ? "passed" : "failed",
                                 countOf(check.inputSets.size(), "input set"));
  if (check.droppedSets > 0) text += fmt::format("; the original could not run {} more", check.droppedSets);
  return text + ".";
}

std::string describeNeed(const RuntimeNeed& need) {
  if (need.cause.empty())
    return fmt::format("The result suits ONNX Runtime {}, the oldest release on record.", need.version);
  return fmt::format("The result needs ONNX Runtime {} or newer, for {}.", need.version, need.cause);
}

std::vector<std::string> blindSpotsOf(const CheckReport& check) {
  constexpr double kNoAgreement = 0.5;
  std::vector<std::string> sentences;
  for (const OutputCheck& output : check.outputs) {
    const std::string start = "the check compared no number of output " + quote(output.name) + ": ";
    if (output.status == OutputCheck::Status::Random) {
      sentences.push_back(start + "it depends on a random operator");
    } else if (output.status == OutputCheck::Status::Empty) {
      sentences.push_back(start + "it is empty or not finite on all inputs tried; --model-check-inputs gives others");
    } else if (output.status == OutputCheck::Status::Matches && output.relativeError >= kNoAgreement) {
      sentences.push_back(fmt::format(
          "output {} passed with a relative error of {:.2g}; if its numbers are meant to be tiny, lower --check-atol",
          quote(output.name), output.relativeError));
    }
  }
  return sentences;
}

}  // namespace onnxslim
