#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

#include "cli/arguments.hpp"

namespace onnxslim::cli {
namespace {

ExitCode runListPasses(const Arguments& arguments) {
  arguments.requirePaths({});
  std::vector<RuleInfo> rules = listRules();
  std::ranges::stable_sort(rules, {}, &RuleInfo::group);
  rules.insert(rules.begin(), {"Rule", "Group", {"Patterns of onnxslim"}});
  for (const RuleInfo& rule : rules) {
    const std::string line = fmt::format("{:<27} {:<26} {}", rule.name, rule.group, fmt::join(rule.aliases, " "));
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
  return ExitCode::Done;
}

}  // namespace

void addRuleFlags(Flags& flags, Arguments& arguments) {
  Options& options = arguments.options;
  const Flag::Handler skip = splittingAtCommas(
      [&](const std::string& name) { std::ranges::move(rulesNamed(name), std::back_inserter(options.skip)); });
  flags.section("RULES");
  flags.names("--skip-optimizations", "NAME ...", "Leave out these groups or rules", skip);
  flags.names("--skip-fusion-patterns", "NAME ...", "Leave out these rules, or patterns of onnxslim", skip);
  flags.toggle("--no-shape-infer", "Leave shape arithmetic as it is, and write no value_info",
               [&] { options.inferShapes = false; });
  flags.toggle("--trace", "Print each rewrite, and then the graph, to standard error",
               [&] { options.onTrace = [](const std::string& lines) { fmt::print(stderr, "{}", lines); }; });
  flags.value("--stop-after", "N", "Make only the first N rewrites",
              [&](const std::string& text) { options.stopAfter = parseCount(text); });
  flags.toggle("--list-passes", "List the names that can be skipped, and exit",
               [&] { arguments.command = runListPasses; });
}

}  // namespace onnxslim::cli
