#include "fusion/operands.hpp"

namespace onnxslim {

std::optional<Tensor> asRow(const Value& constant, const Value& x) {
  if (!constant.constant || x.shape() == nullptr) return std::nullopt;
  const Tensor& row = *constant.constant;
  const bool fits = row.rank() >= 1 && row.rank() <= x.shape()->size() && row.count() > 0 &&
                    row.dims().back() == row.count() && x.shape()->back() == row.count();
  return fits ? std::optional(row.reshaped({row.count()})) : std::nullopt;
}

std::optional<Biased> asBiased(const Value& sum) {
  const Node* add = sum.producedBy(Op::Add);
  for (size_t side = 0; add != nullptr && side < 2; ++side) {
    const Value& bias = *add->input(side);
    if (auto row = asRow(bias, *add->input(1 - side))) return Biased{add->input(1 - side), std::move(*row), bias.name};
  }
  return std::nullopt;
}

Tensor filled(DataType type, const Ints& dims, double number) {
  return Tensor::ofNumbers(type, dims, std::vector(static_cast<size_t>(elementCount(dims).value_or(0)), number));
}

}  // namespace onnxslim
