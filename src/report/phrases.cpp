#include "report/phrases.hpp"

#include <fmt/format.h>

#include "support/text.hpp"
#include "support/wording.hpp"

namespace onnxslim {

std::string verdictOf(const CheckReport& check) {
  std::string text = fmt::format("The check {} on {}", check.passed() ? "passed" : "failed",
                                 countOf(check.inputSets.size(), "input set"));
  if (!check.dropReasons.empty()) text += fmt::format("; the original could not run {} more", check.dropReasons.size());
  return text + ".";
}

std::vector<std::string> gapsOf(const CheckReport& check) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> gaps;
  for (size_t i = 0; i < std::min(check.dropReasons.size(), kMostNamed); ++i)
    gaps.push_back("Dropped " + check.dropReasons[i]);
  if (!check.unvariedDims.empty())
    gaps.push_back("These dynamic dims ran at only one size: " + listOf(check.unvariedDims, kMostNamed) + ".");
  if (!check.unreachedBranches.empty())
    gaps.push_back("These never ran: " + listOf(check.unreachedBranches, kMostNamed) + ".");
  if (!check.defaultLevelGap.empty())
    gaps.push_back("Not all was compared with the runtime's default optimizations, since " + check.defaultLevelGap);
  return gaps;
}

std::string describeNeed(const RuntimeNeed& need) {
  return fmt::format("The result needs ONNX Runtime {} or newer, for {}.", need.version, need.cause);
}

std::vector<std::string> blindSpotsOf(const CheckReport& check) {
  constexpr double kNoAgreement = 0.5;
  constexpr double kLargeNoise = 0.1;
  std::vector<std::string> sentences;
  for (const OutputCheck& output : check.outputs) {
    const std::string start = "the check compared no number of output " + quote(output.name) + ": ";
    if (output.status == OutputCheck::Status::Random) {
      sentences.push_back(start + "it is random, or changes with the last bit of an input");
    } else if (output.status == OutputCheck::Status::Empty) {
      sentences.push_back(start + "it is empty or not finite on all inputs tried; --data gives others");
    } else if (output.status == OutputCheck::Status::Resized) {
      sentences.push_back(start + "its size differs on all inputs tried");
    } else if (output.noise && output.relativeError >= kLargeNoise) {
      sentences.push_back(
          fmt::format("output {} passed with a relative error of {:.2g}, since the original moves by {:.2g} under "
                      "changes that mean nothing; a smaller fault would not show",
                      quote(output.name), output.relativeError, *output.noise));
    } else if (output.status == OutputCheck::Status::Matches && output.relativeError >= kNoAgreement &&
               !check.isLossy) {
      sentences.push_back(fmt::format(
          "output {} passed with a relative error of {:.2g}; if its numbers are meant to be tiny, lower --check-atol",
          quote(output.name), output.relativeError));
    }
  }
  return sentences;
}

}  // namespace onnxslim
