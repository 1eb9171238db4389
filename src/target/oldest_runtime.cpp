#include "target/oldest_runtime.hpp"

#include <algorithm>

#include "proto/outline.hpp"

// The tables were measured by running each release on the CPU. docs/development/faults.md says how.
namespace onnxslim {
namespace {

/// The newest stamps that a release loads.
struct Stamps {
  Release release;
  int64_t irVersion;
  int64_t opset;
  int64_t mlOpset;
};

constexpr auto kStamps = std::to_array<Stamps>({
    {{1, 16, 3}, 9, 19, 3},
    {{1, 17, 0}, 9, 20, 4},
    {{1, 18, 0}, 10, 21, 5},
    {{1, 21, 0}, 10, 22, 5},
    {{1, 23, 0}, 11, 23, 5},
    {{1, 24, 0}, 13, 25, 5},
    {{1, 25, 0}, 13, 26, 5},
    {{1, 32, 0}, 14, 28, 5},
});

/// An operator whose attribute is at least some number, and the first release that has a kernel for it.
struct Kernel {
  Op op;
  Release release;
  std::string_view description;
  std::string_view attribute;
  int64_t least = 0;
};

constexpr auto kKernels = std::to_array<Kernel>({
    {Op::MsRotaryEmbedding, {1, 17}, "RotaryEmbedding"},
    {Op::MsMatMulNBits, {1, 19, 2}, "MatMulNBits"},
    {Op::DequantizeLinear, {1, 19, 2}, "DequantizeLinear in blocks", "block_size", 1},
    {Op::MsMatMulNBits, {1, 22, 1}, "MatMulNBits with 8 bits", "bits", 8},
    {Op::MsGatherBlockQuantized, {1, 22, 1}, "GatherBlockQuantized"},
    {Op::MsGroupQueryAttention, {1, 22, 1}, "GroupQueryAttention"},
    {Op::MsGatherBlockQuantized, {1, 23, 2}, "GatherBlockQuantized with 8 bits", "bits", 8},
});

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

  void addNode(const Node& node) {
    for (const Kernel& kernel : kKernels) {
      if (node.op == kernel.op && node.intAttribute(kernel.attribute, 0) >= kernel.least)
        add(kernel.release, kernel.description);
    }
    for (const Fault& fault : allFaults()) {
      if (fault.consumer == Target::OnnxRuntime && fault.fixedIn > release_ && fault.strikesAt(node))
        add(fault.fixedIn, fault.reason);
    }
  }

  std::optional<RuntimeNeed> need() const {
    if (!isOnRecord_) return std::nullopt;
    const auto [major, minor, patch] = release_;
    return RuntimeNeed{
        std::to_string(major) + "." + std::to_string(minor) + (patch > 0 ? "." + std::to_string(patch) : ""), cause_};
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

std::optional<RuntimeNeed> oldestOnnxRuntime(const Skeleton& model, const ModelSummary& summary) {
  Demands demands;
  forEachOutline(model, [&](const Node& node) { demands.addNode(node); });
  for (const auto& [domain, version] : summary.opsets) {
    if (domain == "ai.onnx") demands.addStamp(&Stamps::opset, version, "opset");
    if (domain == "ai.onnx.ml") demands.addStamp(&Stamps::mlOpset, version, "ai.onnx.ml opset");
  }
  demands.addStamp(&Stamps::irVersion, irVersionOf(model), "IR version");
  return demands.need();
}

int64_t irVersionRefusedBefore(const Release& release) {
  return std::prev(std::ranges::lower_bound(kStamps, release, {}, &Stamps::release))->irVersion + 1;
}

}  // namespace onnxslim
