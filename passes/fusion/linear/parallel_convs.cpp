#include <algorithm>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "fusion/window.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

/// Gives the numbers of `count` kernels, from the one with this index on. A kernel joins one input and one output.
using KernelReader = std::function<std::vector<double>(int64_t first, int64_t count)>;

/// A weight with a smaller kernel added into each of its own.
class KernelSum final : public ByteSource {
 public:
  /// `places` says where each element of a smaller kernel lies in a larger one.
  KernelSum(Tensor base, Ints places, KernelReader addend, int addendDepth)
      : ByteSource(base.byteSize(), std::max(base.source()->depth(), addendDepth) + 1),
        base_(std::move(base)),
        places_(std::move(places)),
        addend_(std::move(addend)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    constexpr size_t kStep = 16384;
    const size_t width = bytesOf(base_.type());
    for (size_t done = 0; done < out.size(); done += kStep * width) {
      readPiece(offset + done, out.subspan(done, std::min(kStep * width, out.size() - done)));
    }
  }

 private:
  void readPiece(uint64_t offset, std::span<std::byte> out) const {
    const int64_t kernelSize = base_.count() / base_.dims()[0] / base_.dims()[1];
    const auto start = static_cast<int64_t>(offset / bytesOf(base_.type()));
    std::vector<double> numbers(out.size() / bytesOf(base_.type()));
    base_.source()->read(offset, out);
    decodeNumbers(base_.type(), out, numbers);
    const int64_t first = start / kernelSize;
    const std::vector<double> added = addend_(first, ceilDivide(start + std::ssize(numbers), kernelSize) - first);
    for (size_t i = 0; i < added.size(); ++i) {
      const int64_t at =
          (first + static_cast<int64_t>(i / places_.size())) * kernelSize + places_[i % places_.size()] - start;
      if (at >= 0 && at < std::ssize(numbers)) numbers[static_cast<size_t>(at)] += added[i];
    }
    encodeNumbers(base_.type(), numbers, out);
  }

  Tensor base_;
  Ints places_;
  KernelReader addend_;
};

/// What is added to a Conv's result, as a convolution of the same input.
struct Branch {
  SlidingWindow window;
  KernelReader kernels;
  int depth;
  std::vector<double> bias;
};

std::optional<Branch> branchOfConv(const Node& other, const Node& conv) {
  const Tensor& weight = *other.input(1)->constant;
  const Ints& dims = conv.input(1)->constant->dims();
  const auto window = SlidingWindow::of(other);
  auto bias = biasOf(other, static_cast<size_t>(dims[0]));
  if (!window || !bias || weight.rank() != dims.size() || weight.count() == 0 || weight.dims()[0] != dims[0] ||
      weight.dims()[1] != dims[1]) {
    return std::nullopt;
  }
  const auto kernels = [weight, size = weight.count() / dims[0] / dims[1]](int64_t first, int64_t count) {
    Bytes bytes(static_cast<size_t>(count * size) * bytesOf(weight.type()));
    weight.source()->read(static_cast<uint64_t>(first * size) * bytesOf(weight.type()), bytes);
    std::vector<double> numbers(static_cast<size_t>(count * size));
    decodeNumbers(weight.type(), bytes, numbers);
    return numbers;
  };
  return Branch{*window, kernels, weight.source()->depth(), std::move(*bias)};
}

/// A scale for each channel is a convolution with kernels of one element, of which all but one for each output are 0.
std::optional<Branch> branchOfNorm(const Node& norm, const Node& conv) {
  const Ints& dims = conv.input(1)->constant->dims();
  auto affine = ChannelAffine::of(norm);
  if (!affine || std::ssize(affine->scale) != dims[0] || dims[1] * conv.intAttribute("group", 1) != dims[0])
    return std::nullopt;
  const auto kernels = [scale = affine->scale, inputs = dims[1]](int64_t first, int64_t count) {
    std::vector<double> numbers;
    for (int64_t kernel = first; kernel < first + count; ++kernel) {
      const int64_t output = kernel / inputs;
      numbers.push_back(kernel % inputs == output % inputs ? scale[static_cast<size_t>(output)] : 0);
    }
    return numbers;
  };
  const Ints ones(dims.size() - 2, 1);
  return Branch{{ones, ones, ones, Ints(2 * ones.size())}, kernels, 0, std::move(affine->shift)};
}

/// The elements of the large kernel that read what the small one reads, at every step. Nothing if there are none.
std::optional<Ints> placesWithin(const SlidingWindow& large, const SlidingWindow& small) {
  const size_t axes = large.kernel.size();
  if (large.strides != small.strides) return std::nullopt;
  View view = View::whole(large.kernel);
  for (size_t i = 0; i < axes; ++i) {
    const int64_t before = large.pads[i] - small.pads[i];
    const int64_t after = large.pads[i + axes] - small.pads[i + axes];
    const int64_t step = small.kernel[i] > 1 ? small.dilations[i] : large.dilations[i];
    if (before < 0 || after < 0 || before + small.extent(i) + after != large.extent(i) ||
        before % large.dilations[i] != 0 || step % large.dilations[i] != 0) {
      return std::nullopt;
    }
    view = view.sliced(i, before / large.dilations[i], small.kernel[i], step / large.dilations[i]);
  }
  return view.indices();
}

}  // namespace

Rule mergeParallelConvs() {
  const Capture x, weight, first, second;
  const Pattern other = anyOf({Conv(x, constant(), anyOthers()), batchNormOf(x)}).as(second);
  const Pattern formula = Add(Conv(x, constant(weight), anyOthers()).as(first), other);
  return inexact(rule("merge-parallel-convs", formula, [=](const Match& match, Patch& patch) {
    const Node& conv = match.node(first);
    const Tensor& kernels = *match[weight]->constant;
    const auto window = SlidingWindow::of(conv);
    // In half precision, a small weight would vanish beside a large one.
    if (!window || match[first] == match[second] || kernels.count() == 0 ||
        kernels.rank() != window->kernel.size() + 2 ||
        (kernels.type() != DataType::Float && kernels.type() != DataType::Double)) {
      return Verdict::noMatch();
    }
    const Node& addend = match.node(second);
    auto branch = addend.op == Op::Conv ? branchOfConv(addend, conv) : branchOfNorm(addend, conv);
    auto bias = biasOf(conv, static_cast<size_t>(kernels.dims()[0]));
    if (!branch || !bias) return Verdict::noMatch();
    auto places = placesWithin(*window, branch->window);
    if (!places) return Verdict::decline("neither kernel covers the other at every step");
    if (!mayCopyWeight(*match[weight], conv))
      return Verdict::decline("the weight is shared, and would be stored twice");
    std::ranges::transform(*bias, branch->bias, bias->begin(), std::plus());
    const auto sum =
        std::make_shared<KernelSum>(kernels, std::move(*places), std::move(branch->kernels), branch->depth);
    const std::string& name = match[weight]->name;
    const Values inputs{match[x], patch.constant(fromRecipe(kernels.type(), kernels.dims(), sum), name),
                        patch.constant(Tensor::ofNumbers(kernels.type(), {std::ssize(*bias)}, *bias), name + "_bias")};
    return replaceWith(match, patch.addLike(conv, inputs).output(), patch);
  }));
}

}  // namespace onnxslim
