#pragma once

#include "io/file_layout.hpp"
#include "observe/watch.hpp"
#include "platform/private_file.hpp"
#include "runtime/isolated_session.hpp"

namespace onnxslim {

/// Divides a model between its own file and a data file of this name.
using Storage = std::function<FileLayout(const Skeleton& model, const std::string& dataName)>;

uint64_t weightBytesOf(const Skeleton& model);

/// For a model that no user gets: a large one has a data file, from which the runtime maps its weights.
FileLayout leanStorage(const Skeleton& model, const std::string& dataName);

/// Inputs that the user has chosen may need any amount of memory, and so may many extra outputs.
enum class Memory : uint8_t { Limited, Unlimited };

inline Memory memoryFor(const CheckOptions& options) {
  return options.inputs.empty() && options.data.empty() ? Memory::Limited : Memory::Unlimited;
}

/// A model in a form that a child process can load, with the limits that suit it.
class RunnableModel {
 public:
  /// Encodes the model. One that is large, or has a data file, lies in the temporary folder while this lives.
  /// Stamps that are too new for the runtime are lowered.
  RunnableModel(const Skeleton& model, Watch& watch, Memory memory, const Storage& storage = leanStorage);
  /// Uses the file that the model was read from, unless that is text or has stamps that are too new.
  RunnableModel(const Skeleton& model, Watch& watch, Memory memory, const std::filesystem::path& file);

  /// Throws RuntimeFailure if the runtime refuses the model. The session must not outlive this.
  IsolatedSession open(RuntimeLevel level = RuntimeLevel::Unoptimized) const;

 private:
  void encode(const Skeleton& model, const Storage& storage);

  Watch* watch_;
  RunLimits limits_;
  ModelLocation location_;
  std::unique_ptr<PrivateFile> modelFile_;
  std::unique_ptr<PrivateFile> dataFile_;
};

}  // namespace onnxslim
