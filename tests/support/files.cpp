#include "support/files.hpp"

#include <fstream>
#include <random>
#include <sstream>

namespace onnxslim::test {

TempDir::TempDir() {
  do {
    path_ = std::filesystem::temp_directory_path() / ("onnxslim-test-" + std::to_string(std::random_device()()));
  } while (!std::filesystem::create_directory(path_));
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string readFile(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void writeFile(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace onnxslim::test
