#pragma once

#include <set>

#include "io/inline_operands.hpp"
#include "io/reader.hpp"
#include "io/wire.hpp"

namespace onnxslim {

/// Which tensors go to the data file. Small ones and strings never do. Operands that shape inference may read go there
/// only at the last level, and only if they are too long to be a list of sizes.
enum class Externalize : uint8_t { Nothing, Initializers, AttributesToo, LongOperandsToo };

/// The last bytes of each data file, by which a later run knows it even if its model is gone.
constexpr std::string_view kDataStamp = "onnxslim-cpp";

/// Where every byte of the output comes from.
struct FileLayout {
  struct Placement {
    uint64_t offset;
    SourcePtr source;
  };

  Rope model;
  std::vector<Placement> data;
  uint64_t dataBytes = 0;
  /// How much of the files to keep is still referred to.
  uint64_t keptBytes = 0;
  std::set<const InputFile*> keptFiles;

  /// On disk, with each kept file in full.
  uint64_t bytes() const;
  /// Gives the content of the new data file, without the gaps between its tensors.
  void streamData(const ByteSink& sink) const;
};

/// Lays out a skeleton's encoding any number of times, without reading its weights.
class LayoutPlanner {
 public:
  /// Tensors of fewer bytes than `smallestExternal` stay in the model.
  explicit LayoutPlanner(const Skeleton& skeleton, uint64_t smallestExternal = 1024);

  /// External tensors go to a new file called `dataName`.
  FileLayout plan(Externalize externalize, const std::string& dataName) const;
  /// Tensors that lie in `kept` stay there, and all others are stored in the model.
  FileLayout planAround(const std::vector<DataFile>& kept) const;

 private:
  struct Reference {
    std::string location;
    uint64_t offset;
  };
  using Placer = std::function<std::optional<Reference>(const Tensor&, TensorRole)>;

  Rope encode(const Placer& place) const;

  const Skeleton& skeleton_;
  uint64_t smallestExternal_;
  InlineOperands operands_;
  SourcePtr encoded_;
};

}  // namespace onnxslim
