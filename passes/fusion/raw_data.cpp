#include "fusion/raw_data.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/roles.hpp"

namespace onnxslim {
namespace {

/// Where a value's numbers come from.
enum class Provenance : uint8_t { Constant, Raw, Layer };

bool isLayer(Op op) {
  using enum Op;
  constexpr std::array kOthers{Einsum,           BatchNormalization,    InstanceNormalization,
                               RMSNormalization, GroupNormalization,    MsEmbedLayerNormalization,
                               Softmax,          MsGatherBlockQuantized};
  return hasAnyTrait(op, kMultiplies | kConvolves | kRecurs | kAttends | kLayerNorm) ||
         std::ranges::count(kOthers, op) > 0;
}

class ProvenanceSearch {
 public:
  Provenance of(const Value& value) {
    if (value.constant || value.fact.elements) return Provenance::Constant;
    if (const auto known = known_.find(&value); known != known_.end()) return known->second;
    const Node* node = value.producer;
    if (node == nullptr || --fuel_ < 0) return Provenance::Raw;
    const Provenance provenance = ofResult(*node);
    return known_[&value] = provenance;
  }

 private:
  Provenance ofResult(const Node& node) {
    using enum Provenance;
    if (isLayer(node.op) || (node.op == Op::Gather && of(*node.input(0)) == Constant)) return Layer;
    if (!node.subgraphs().empty()) return Raw;
    // What a layer adds to its input was trained on that input's scale, so a residual sum counts as a layer's result.
    const Provenance deciding = node.op == Op::Add || node.op == Op::Sum ? Layer : Raw;
    Provenance provenance = Constant;
    for (size_t i = node.inputs().size(); i-- > 0 && provenance != deciding;) {
      const Value* input = node.input(i);
      const Role role = roleOf(node.op, i);
      if (input == nullptr || input->type() == DataType::Bool || (role != Role::Data && role != Role::None)) continue;
      if (const Provenance own = of(*input); own != Constant) provenance = own;
    }
    return provenance;
  }

  std::unordered_map<const Value*, Provenance> known_;
  int fuel_ = 256;
};

}  // namespace

bool mayBeRawData(const Value& value) { return ProvenanceSearch().of(value) == Provenance::Raw; }

}  // namespace onnxslim
