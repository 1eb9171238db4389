#pragma once

#include "target/profile.hpp"

// The profiles of tools that convert a model for small devices. Each is in a file of its own.
namespace onnxslim {

/// What they share. `operators` are separated by spaces; one outside the default domain starts with its domain.
Profile converterProfile(Target id, std::string_view name, std::string_view consumer, std::string_view operators);

Profile tractProfile();
Profile mnnProfile();
Profile ncnnProfile();
Profile openCvProfile();
Profile openVinoProfile();
Profile tensorRtProfile();

}  // namespace onnxslim
