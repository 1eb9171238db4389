#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime/runtime.hpp"
#include "support/files.hpp"

namespace onnxslim::test {

/// One way in which a user may load a written model.
struct Loading {
  std::string label;
  std::filesystem::path path;
  RuntimeLevel level;
  /// Holds the files, if they are a copy.
  std::shared_ptr<TempDir> folder;

  Session open() const { return Session::ofFile(path, level); }
};

/// The file without optimizations and, if the original survives the runtime's default level, at that level. Then a
/// copy with a data file, unless the model has no weights.
std::vector<Loading> loadingsOf(const std::filesystem::path& model, bool survivesDefault);

}  // namespace onnxslim::test
