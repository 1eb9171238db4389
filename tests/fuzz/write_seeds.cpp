// Writes the fuzzer's first inputs: write_seeds FOLDER

#include <iostream>

#include "check/numpy_files.hpp"
#include "graphs/random_graph.hpp"
#include "support/files.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

constexpr const char* kRareFeatures = R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[N,2] x, seq(float[2]) items) => (float[N,2] y, string[1] t)
    <float[2] w = ["location": "data", "offset": "8", "length": "8"], string[1] s = {"text"}, float16[1] h = {15360}>
    { y = local.scale<by = 2.0>(x, w)  t = Identity(s) }
    <domain: "local", opset_import: ["" : 18]>
    scale<by>(a, b) => (c) { k = Constant<value_float: float = @by>()  m = Mul(a, k)  c = Add(m, b) })";

void writeSeeds(const std::filesystem::path& folder) {
  constexpr uint64_t kGraphs = 150;
  std::filesystem::create_directories(folder);
  for (uint64_t seed = 0; seed < kGraphs; ++seed)
    writeText(folder / std::to_string(seed), fuzz::makeRandomGraph(seed).text);
  writeText(folder / "rare", kRareFeatures);
  writeFile(folder / "rows", npyFile("<f4", "(2, 3)", std::string(24, '\1')));
  writeFile(folder / "columns", npyFile(">i2", "(2, 1, 3)", std::string(12, '\1'), true));
  writeFile(folder / "stored", storedNpz());
  writeFile(folder / "compressed", compressedNpz());
}

}  // namespace
}  // namespace onnxslim::test

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: write_seeds FOLDER");
    onnxslim::test::writeSeeds(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
