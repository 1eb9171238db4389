#include "ir/op.hpp"

#include <array>
#include <unordered_map>

namespace onnxslim {
namespace {

constexpr size_t kMostRoles = 11;

struct OpInfo {
  std::string_view type;
  std::string_view domain;
  int since = 0;
  OpTraits traits = 0;
  std::array<Role, kMostRoles> roles{};
};

constexpr auto kOps = [] {
  using enum Role;
  constexpr Role _ = None;
  return std::array<OpInfo, kOpCount>{{
      {},  // Foreign
      {},  // Standard
      {},  // Call
      {},  // Return
#define ONNXSLIM_OP(enumerator, type, domain, since, traits, ...) {type, domain, since, traits, {__VA_ARGS__}},
#include "ir/ops.def"
#undef ONNXSLIM_OP
  }};
}();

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
bool hasAnyTrait(Op op, OpTraits traits) { return (infoOf(op).traits & traits) != 0; }
Role roleOf(Op op, size_t input) { return input < kMostRoles ? infoOf(op).roles.at(input) : Role::None; }

std::optional<size_t> inputWith(Op op, Role role) {
  for (size_t input = 0; input < kMostRoles; ++input) {
    if (roleOf(op, input) == role) return input;
  }
  return std::nullopt;
}

}  // namespace onnxslim
