#include "graphs/sweep.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <iostream>

#include "graphs/random_graph.hpp"
#include "graphs/trial.hpp"
#include "onnxslim/onnxslim.hpp"
#include "support/files.hpp"
#include "support/text_model.hpp"

namespace onnxslim::fuzz {
namespace {

/// Shared with the child that does the work, so that a crash costs one seed only.
struct Progress {
  uint64_t seed;
  bool isSlimming;
  uint64_t compared;
  uint64_t faults;
  /// In the order of `listRules`.
  std::array<bool, 256> hasApplied;
};

void noteRules(Progress& progress, const Trial& trial) {
  static const std::vector<RuleInfo> kRules = listRules();
  for (size_t i = 0; i < kRules.size(); ++i) progress.hasApplied.at(i) |= trial.rewrites.contains(kRules[i].name);
}

std::vector<std::string> idleRulesOf(const Progress& progress) {
  const std::vector<RuleInfo> rules = listRules();
  std::vector<std::string> names;
  for (size_t i = 0; i < rules.size(); ++i) {
    if (!progress.hasApplied.at(i)) names.push_back(rules[i].name);
  }
  return names;
}

void reportFault(Progress& progress, const std::string& fault, const std::filesystem::path& keep) {
  ++progress.faults;
  const std::string text = makeRandomGraph(progress.seed).text;
  std::cout << fmt::format("Seed {} fails: {}\n{}\n", progress.seed, fault, text) << std::flush;
  if (keep.empty()) return;
  std::filesystem::create_directories(keep);
  test::writeText(keep / fmt::format("{}.onnx", progress.seed), text);
}

void work(Progress& progress, uint64_t end, const std::filesystem::path& scratch, const std::filesystem::path& keep) {
  constexpr unsigned kMostSeconds = 120;
  for (; progress.seed < end; ++progress.seed) {
    progress.isSlimming = false;
    ::alarm(kMostSeconds);
    try {
      const Trial trial = tryRandomGraph(progress.seed, scratch, [&] { progress.isSlimming = true; });
      if (!trial.fault.empty()) reportFault(progress, trial.fault, keep);
      if (trial.refusal.empty()) ++progress.compared;
      noteRules(progress, trial);
    } catch (const std::exception& error) {
      reportFault(progress, error.what(), {});
    }
  }
}

}  // namespace

Sweep sweep(uint64_t first, uint64_t count, const std::filesystem::path& keep) {
  std::cout.flush();  // or each child would print it again
  void* shared = ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::runtime_error("cannot share memory");
  Progress& progress = *new (shared) Progress{.seed = first};
  const test::TempDir scratch;
  for (; progress.seed < first + count; ++progress.seed) {
    const pid_t child = ::fork();
    if (child == 0) {
      work(progress, first + count, scratch.path(), keep);
      ::_exit(0);
    }
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0) throw std::runtime_error("cannot start a process");
    if (status == 0 || !progress.isSlimming) continue;
    reportFault(progress,
                std::string("the process ends: ") + (WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "see above"),
                keep);
  }
  return {progress.compared, progress.faults, idleRulesOf(progress)};
}

}  // namespace onnxslim::fuzz
