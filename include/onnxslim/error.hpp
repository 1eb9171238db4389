#pragma once

#include <stdexcept>

namespace onnxslim {

/// Bad input or an I/O failure. The message names the file and the cause, and is safe to print.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace onnxslim
