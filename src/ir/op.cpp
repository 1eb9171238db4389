#include "ir/op.hpp"

#include <array>
#include <unordered_map>

namespace onnxslim {
namespace {

constexpr unsigned kUnary = 1U;
constexpr unsigned kBroadcasts = 2U;
constexpr unsigned kCommutes = 4U;
constexpr unsigned kRandom = 8U;

struct OpInfo {
  std::string_view type;
  std::string_view domain;
  int since = 0;
  unsigned traits = 0;
};

constexpr std::array<OpInfo, kOpCount> kOps{{
    {},  // Foreign
    {},  // Standard
    {},  // Call
    {},  // Return
#define ONNXSLIM_OP(enumerator, type, domain, since, traits) {type, domain, since, traits},
#include "ir/ops.def"
#undef ONNXSLIM_OP
}};

const OpInfo& infoOf(Op op) { return kOps.at(static_cast<size_t>(op)); }

}  // namespace

Op findOp(std::string_view domain, std::string_view type, int version, Op fallback) {
  static const auto kByType = [] {
    std::unordered_multimap<std::string_view, Op> byType;
    for (size_t i = 0; i < kOpCount; ++i) {
      if (!kOps.at(i).type.empty()) byType.emplace(kOps.at(i).type, static_cast<Op>(i));
    }
    return byType;
  }();
  for (auto [entry, end] = kByType.equal_range(type); entry != end; ++entry) {
    const OpInfo& info = infoOf(entry->second);
    if (info.domain == domain && version >= info.since) return entry->second;
  }
  return fallback;
}

std::string_view typeOf(Op op) { return infoOf(op).type; }
std::string_view domainOf(Op op) { return infoOf(op).domain; }
bool isUnary(Op op) { return (infoOf(op).traits & kUnary) != 0; }
bool broadcasts(Op op) { return (infoOf(op).traits & kBroadcasts) != 0; }
bool commutes(Op op) { return (infoOf(op).traits & kCommutes) != 0; }
bool isRandom(Op op) { return (infoOf(op).traits & kRandom) != 0; }

}  // namespace onnxslim
