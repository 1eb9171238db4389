#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "onnxslim/check.hpp"
#include "onnxslim/error.hpp"
#include "support/text.hpp"

namespace onnxslim {

/// Returns what `work` returns. If it throws a `Caught`, this throws a `Thrown` whose message is "CONTEXT: MESSAGE".
/// A caught CheckFailure stays one, because it has an exit code of its own.
template <typename Caught = Error, typename Thrown = Error, typename Work>
decltype(auto) withContext(const std::string& context, const Work& work) {
  try {
    return work();
  } catch (const Caught& fault) {
    const std::string message = context + ": " + fault.what();
    if (dynamic_cast<const CheckFailure*>(&fault) != nullptr) throw CheckFailure(message);
    throw Thrown(message);
  }
}

/// The usual context, as in "cannot load 'a.onnx'".
inline std::string cannot(std::string_view verb, const std::filesystem::path& path) {
  return "cannot " + std::string(verb) + " " + quote(path.string());
}

}  // namespace onnxslim
