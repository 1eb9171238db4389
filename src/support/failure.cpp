#include "support/failure.hpp"

#include "support/error_context.hpp"

namespace onnxslim {

Failure failureOf(const std::exception& fault, std::string_view verb, const std::filesystem::path& path) {
  if (dynamic_cast<const CheckFailure*>(&fault) != nullptr) return {Failure::Kind::Check, path, fault.what()};
  if (dynamic_cast<const Error*>(&fault) != nullptr) return {Failure::Kind::Input, path, fault.what()};
  const bool lacksMemory = dynamic_cast<const std::bad_alloc*>(&fault) != nullptr;
  const std::string cause = lacksMemory ? "there is not enough memory" : printable(fault.what());
  return {Failure::Kind::Input, path, cannot(verb, path) + ": " + cause};
}

}  // namespace onnxslim
