#pragma once

#include <set>

#include "target/profile.hpp"
#include "transforms/precision/ranges.hpp"

// Conversions between float types. Each takes an inferred model, and converts no weight before it is written.
// The transforms refer to their arguments, which must outlive them.
namespace onnxslim::precision {

/// What keeps its type whatever the conversion finds.
struct Exemptions {
  bool allPorts = false;
  std::set<std::string> ports;
  /// The reason for each node, by its id.
  std::map<uint32_t, std::string> nodes;
  /// Converts all else that it can, however many Casts that takes.
  bool areAll = false;
};

/// The ports that keep their type: all of them on request, and those that an edit gives one.
Exemptions exemptPorts(const PrecisionOptions& options, const Edits& edits);

struct Outcome {
  std::vector<KeptNode> keptNodes;
  /// Those that were not exempt. `node` is the port's name in quotes.
  std::vector<KeptNode> keptPorts;
  /// The ids of the nodes that changed, If, Loop and Scan among them, in an order that can run.
  std::vector<uint32_t> converted;
  size_t convertedOperators = 0;
  /// How many of them give a value that no run has measured.
  size_t unmeasured = 0;
  size_t casts = 0;
  /// Whether any node or port has another type now.
  bool changedAnything = false;
};

Transform convertToHalf(const Ranges& ranges, const Exemptions& exemptions, const Profile& target, Outcome& outcome);

/// A Cast to `from` that only Casts to other types read is there for its rounding, and stays.
Transform convertToSingle(const Exemptions& exemptions, Outcome& outcome, DataType from = DataType::Float16);

/// Makes an fp16 model compute in fp32 and round each node's result to fp16, as hardware with fp16 storage does.
/// Its ports keep their types.
Transform emulateHalf();

}  // namespace onnxslim::precision
