#include <cmath>

#include "cli/arguments.hpp"
#include "support/pasted_text.hpp"

namespace onnxslim::cli {
namespace {

/// The number before a suffix, with or without a space.
double amountBefore(const std::string& text, size_t suffixLength) {
  return parseAmount(text.substr(0, text.size() - suffixLength));
}

/// A bare 0.02 or 2 could mean either of two things.
double parsePercent(const std::string& text) {
  if (text.ends_with('%')) return amountBefore(text, 1);
  if (text != "0") throw UsageError("'" + text + "' is not a percentage such as 2%");
  return 0;
}

uint64_t parseMacs(const std::string& text) {
  constexpr std::string_view kPrefixes = "KMGT";
  const char last = text.empty() ? ' ' : static_cast<char>(std::toupper(static_cast<unsigned char>(text.back())));
  const size_t prefix = kPrefixes.find(last);
  const double macs = prefix == std::string_view::npos
                          ? parseAmount(text)
                          : amountBefore(text, 1) * std::pow(1000.0, static_cast<double>(prefix + 1));
  if (macs >= 0x1p63) throw UsageError("'" + text + "' is too large");
  return static_cast<uint64_t>(std::round(macs));
}

}  // namespace

void addGateFlags(Flags& flags, Arguments& arguments) {
  Gates& gates = arguments.gates;
  flags.section("GATES", {Mode::Inspect, Mode::Compare});
  flags.amount("--max-size", "SIZE", "Exit 4 if a model with its data is larger, as in 50MB or 1.5GiB",
               [&](const std::string& text) { gates.maxBytes = parseByteSize(text); });
  flags.amount("--max-nodes", "N", "Exit 4 if it has more nodes",
               [&](const std::string& text) { gates.maxNodes = parseCount(text); });
  flags.amount("--max-macs", "N", "Exit 4 if it has more multiply-accumulates, as in 4.1G",
               [&](const std::string& text) {
                 gates.maxMacs = parseMacs(asTyped(text));
                 arguments.cost();
               });
  flags.names("--forbid-op", "OP ...",
              "Add none of these operators, and spell them out; exit 4 if one remains. A custom one is DOMAIN.OP",
              splittingAtCommas([&](const std::string& name) {
                gates.forbiddenOps.push_back(name);
                arguments.options.forbiddenOps.push_back(name);
              }));
  flags.value("--baseline", "FILE", "Exit 4 if it outgrew this JSON report or model, or has other inputs or outputs",
              [&](const std::string& path) {
                if (path.empty()) throw UsageError("the path is empty");
                arguments.baseline = path;
              });
  flags.amount("--max-growth", "PERCENT", "How far size and nodes may pass the baseline; 0% by default",
               [&](const std::string& text) { gates.maxGrowthPercent = parsePercent(asTyped(text)); });
}

}  // namespace onnxslim::cli
