#include "proto/oldest_runtime.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/op.hpp"
#include "proto/each_node.hpp"
#include "proto/schema.hpp"

// The tables were measured by running each release on the CPU. docs/targets.md says how.
namespace onnxslim {
namespace {

/// Of ONNX Runtime 1: the minor number and the patch number.
using Release = std::pair<int, int>;

/// The newest stamps that a release loads.
struct Stamps {
  Release release;
  int64_t irVersion;
  int64_t opset;
  int64_t mlOpset;
};

constexpr auto kStamps = std::to_array<Stamps>({
    {{16, 3}, 9, 19, 3},
    {{17, 0}, 9, 20, 4},
    {{18, 0}, 10, 21, 5},
    {{21, 0}, 10, 22, 5},
    {{23, 0}, 11, 23, 5},
    {{24, 0}, 13, 25, 5},
    {{25, 0}, 13, 26, 5},
    {{32, 0}, 14, 28, 5},
});

/// An attribute that has a number of at least `least`.
struct Setting {
  std::string_view name;
  double least = 0;
};

/// An operator that has a certain input and setting, and the first release that gets it right.
struct FusedForm {
  Op op;
  /// `Role::None` stands for any form.
  Role input;
  Release release;
  std::string_view description;
  std::optional<Setting> setting;
};

constexpr double kAboveZero = std::numeric_limits<float>::min();

constexpr auto kFusedForms = std::to_array<FusedForm>({
    {Op::MsRotaryEmbedding, Role::None, {17, 0}, "RotaryEmbedding", {}},
    {Op::MsMatMulNBits, Role::None, {19, 2}, "MatMulNBits", {}},
    {Op::DequantizeLinear, Role::None, {19, 2}, "DequantizeLinear in blocks", {{"block_size", 1}}},
    {Op::MsSkipSimplifiedLayerNormalization, Role::Bias, {20, 0}, "SkipSimplifiedLayerNormalization with a bias", {}},
    // Older releases misread a bias that the heads or the batch share, and a file need not state the shape of one.
    {Op::MsAttention, Role::Addend, {21, 1}, "Attention with an attention bias", {}},
    {Op::MsMultiHeadAttention, Role::Addend, {21, 1}, "MultiHeadAttention with a mask or an attention bias", {}},
    {Op::MsMatMulNBits, Role::None, {22, 1}, "MatMulNBits with 8 bits", {{"bits", 8}}},
    {Op::MsGatherBlockQuantized, Role::None, {22, 1}, "GatherBlockQuantized", {}},
    {Op::MsGroupQueryAttention, Role::None, {22, 1}, "GroupQueryAttention", {}},
    {Op::MsGatherBlockQuantized, Role::None, {23, 2}, "GatherBlockQuantized with 8 bits", {{"bits", 8}}},
    {Op::Attention, Role::None, {24, 0}, "the standard Attention", {}},
    {Op::Attention,
     Role::Addend,
     {27, 0},
     "the standard Attention with a softcap and a mask",
     {{"softcap", kAboveZero}}},
});

bool hasSetting(const onnx::NodeProto& node, const Setting& setting) {
  return std::ranges::any_of(node.attribute(), [&](const onnx::AttributeProto& attribute) {
    const double number = attribute.has_f() ? attribute.f() : static_cast<double>(attribute.i());
    return attribute.name() == setting.name && number >= setting.least;
  });
}

/// The newest release that anything has asked for so far.
class Demands {
 public:
  void addStamp(int64_t Stamps::* kind, int64_t number, const std::string& name) {
    const auto* first = std::ranges::find_if(kStamps, [&](const Stamps& stamps) { return stamps.*kind >= number; });
    if (first == kStamps.end()) {
      isOnRecord_ = false;
    } else {
      add(first->release, name + " " + std::to_string(number));
    }
  }

  void addNode(const onnx::NodeProto& node) {
    for (const FusedForm& form : kFusedForms) {
      if (node.op_type() != typeOf(form.op) || canonicalDomain(node.domain()) != domainOf(form.op)) continue;
      if (form.setting && !hasSetting(node, *form.setting)) continue;
      const auto input = static_cast<int>(form.input == Role::None ? 0 : inputWith(form.op, form.input).value());
      if (input < node.input_size() && !node.input(input).empty()) add(form.release, form.description);
    }
  }

  std::optional<RuntimeNeed> need() const {
    if (!isOnRecord_) return std::nullopt;
    const auto [minor, patch] = release_;
    return RuntimeNeed{"1." + std::to_string(minor) + (patch > 0 ? "." + std::to_string(patch) : ""), cause_};
  }

 private:
  void add(Release release, std::string_view cause) {
    if (release <= release_) return;
    release_ = release;
    cause_ = cause;
  }

  Release release_ = kStamps.front().release;
  std::string cause_;
  bool isOnRecord_ = true;
};

}  // namespace

std::optional<RuntimeNeed> oldestOnnxRuntime(const onnx::ModelProto& model) {
  Demands demands;
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (canonicalDomain(opset.domain()) == kOnnx) demands.addStamp(&Stamps::opset, opset.version(), "opset");
    if (opset.domain() == "ai.onnx.ml") demands.addStamp(&Stamps::mlOpset, opset.version(), "ai.onnx.ml opset");
  }
  demands.addStamp(&Stamps::irVersion, model.ir_version(), "IR version");
  forEachNode(model, [&](const onnx::NodeProto& node) { demands.addNode(node); });
  return demands.need();
}

}  // namespace onnxslim
