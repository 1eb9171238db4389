// Slims and compares many random graphs: random_graphs COUNT [FIRST_SEED [FOLDER]]
// Each failing graph is printed, and kept in FOLDER as SEED.onnx.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <iostream>

#include "graphs/sweep.hpp"

namespace onnxslim::fuzz {
namespace {

int run(uint64_t count, uint64_t first, const std::filesystem::path& keep) {
  const auto start = std::chrono::steady_clock::now();
  const Sweep result = sweep(first, count, keep);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (!result.idleRules.empty())
    std::cout << fmt::format("Rules that never applied: {}\n", fmt::join(result.idleRules, " "));
  std::cout << fmt::format("{} graphs in {:.0f} s: {} ran in ONNX Runtime and were compared, {} failed.\n", count,
                           time.count(), result.compared, result.faults);
  return result.faults == 0 && result.compared > 0 ? 0 : 1;
}

}  // namespace
}  // namespace onnxslim::fuzz

int main(int argc, char** argv) {
  try {
    if (argc < 2 || argc > 4) throw std::runtime_error("usage: random_graphs COUNT [FIRST_SEED [FOLDER]]");
    return onnxslim::fuzz::run(std::stoull(argv[1]), argc > 2 ? std::stoull(argv[2]) : 0, argc > 3 ? argv[3] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
