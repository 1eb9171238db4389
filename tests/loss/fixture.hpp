#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "check/numpy_files.hpp"
#include "cli/command.hpp"
#include "support/draws.hpp"

namespace onnxslim::test {

class LossTest : public CommandTest {
 protected:
  void putArray(const fs::path& name, const Tensor& array) {
    const std::map<DataType, std::string> types{
        {DataType::Float, "<f4"}, {DataType::Double, "<f8"}, {DataType::Int64, "<i8"}};
    const Bytes bytes = array.bytes();
    fs::create_directories((folder / name).parent_path());
    writeFile(folder / name, npyFile(types.at(array.type()), fmt::format("({},)", fmt::join(array.dims(), ", ")),
                                     {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  }

  Tensor noise(const Ints& dims, double scale = 1, DataType type = DataType::Float) {
    std::vector<double> numbers(elementCount(dims).value());
    for (double& number : numbers) number = scale * drawNormal(random_);
    return Tensor::ofNumbers(type, dims, numbers);
  }

  /// The bits of each quantized weight.
  static std::map<std::string, int> bitsIn(const Json& after) {
    std::map<std::string, int> bits;
    for (const Json& weight : after["quantization"]["quantized"]) bits[weight["name"]] = weight["bits"];
    return bits;
  }

 private:
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed): the tests must be repeatable
};

/// The weights are of one size, but the output hardly depends on the first.
constexpr const char* kFaintAndLoud = R"(g (float[N,64] x, float[64,64] Faint, float[64,64] Loud) => (float[N,64] y) {
    a = MatMul(x, Faint)  s = Sigmoid(a)  t = Sigmoid(s)  u = Sigmoid(t)  b = MatMul(x, Loud)  y = Add(u, b) })";

}  // namespace onnxslim::test
