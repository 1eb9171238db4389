#include "tensor/view.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <utility>

#include "tensor/recipes.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kLargestWindowBytes = int64_t{2} << 20U;
/// One read call costs about as much as copying this much more than is needed.
constexpr int64_t kCheapSlackBytes = 2048;
constexpr int64_t kTileSide = 1024;

/// An axis of a box of elements that moves from a source to a destination; strides count elements.
struct Axis {
  int64_t extent;
  int64_t from;
  int64_t to;
};

/// Fills a matrix in small blocks, so that a transposition stays in the cache.
template <size_t Width>
void copyMatrix(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  constexpr int64_t kBlock = 16;
  constexpr auto kWidth = static_cast<int64_t>(Width);
  for (int64_t top = 0; top < rows.extent; top += kBlock) {
    for (int64_t left = 0; left < columns.extent; left += kBlock) {
      const int64_t count = std::min(kBlock, columns.extent - left);
      for (int64_t row = top; row < std::min(top + kBlock, rows.extent); ++row) {
        const std::byte* source = from + (row * rows.from + left * columns.from) * kWidth;
        std::byte* target = to + (row * rows.to + left * columns.to) * kWidth;
        for (int64_t i = 0; i < count; ++i) {
          std::memcpy(target + i * columns.to * kWidth, source + i * columns.from * kWidth, Width);
        }
      }
    }
  }
}

void copyBox(const std::byte* from, std::byte* to, std::span<const Axis> axes, int64_t width) {
  if (axes.size() > 2) {
    for (int64_t i = 0; i < axes[0].extent; ++i) {
      copyBox(from + i * axes[0].from * width, to + i * axes[0].to * width, axes.subspan(1), width);
    }
    return;
  }
  const Axis rows = axes.size() == 2 ? axes.front() : Axis{1, 0, 0};
  const Axis columns = axes.empty() ? Axis{1, 0, 0} : axes.back();
  switch (width) {
    case 1:
      return copyMatrix<1>(from, to, rows, columns);
    case 2:
      return copyMatrix<2>(from, to, rows, columns);
    case 4:
      return copyMatrix<4>(from, to, rows, columns);
    case 8:
      return copyMatrix<8>(from, to, rows, columns);
    default:
      return copyMatrix<16>(from, to, rows, columns);
  }
}

/// Reads boxes of a source through a bounded window.
class BoxReader {
 public:
  explicit BoxReader(const Tensor& tensor)
      : source_(*tensor.source()), width_(static_cast<int64_t>(bytesOf(tensor.type()))) {}

  /// Halves the box along its widest axis until the span that it covers is small and dense enough to read at once.
  void read(int64_t origin, std::span<Axis> axes, std::byte* out) {
    int64_t first = origin;
    int64_t span = 1;
    int64_t needed = 1;
    Axis* widest = nullptr;
    for (Axis& axis : axes) {
      const int64_t reach = (axis.extent - 1) * axis.from;
      if (reach == 0) continue;
      first += std::min<int64_t>(reach, 0);
      span += std::abs(reach);
      needed *= axis.extent;
      if (widest == nullptr || std::abs(axis.from) > std::abs(widest->from)) widest = &axis;
    }
    if (widest == nullptr ||
        (span * width_ <= kLargestWindowBytes && (span - 2 * needed) * width_ <= kCheapSlackBytes * widest->extent)) {
      window_.resize(std::max(window_.size(), static_cast<size_t>(span * width_)));
      source_.read(static_cast<uint64_t>(first * width_), std::span(window_).first(static_cast<size_t>(span * width_)));
      return copyBox(window_.data() + (origin - first) * width_, out, axes, width_);
    }
    const int64_t extent = widest->extent;
    const int64_t half = extent / 2;
    widest->extent = half;
    read(origin, axes, out);
    widest->extent = extent - half;
    read(origin + half * widest->from, axes, out + half * widest->to * width_);
    widest->extent = extent;
  }

 private:
  const ByteSource& source_;
  int64_t width_;
  Bytes window_;
};

/// Drops axes of size 1 and merges neighbors that are contiguous in the source.
std::vector<Axis> essentialAxes(const View& view) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    if (view.dims[i] == 1) continue;
    if (!axes.empty() && axes.back().from == view.strides[i] * view.dims[i]) {
      axes.back() = {axes.back().extent * view.dims[i], view.strides[i], 0};
    } else {
      axes.push_back({view.dims[i], view.strides[i], 0});
    }
  }
  if (axes.empty()) axes.push_back({1, 1, 0});
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0;) axes[i].to = std::exchange(stride, stride * axes[i].extent);
  return axes;
}

/// Calls `visit(top, left, rows, columns)` on tiles that cover a matrix, until it returns false.
template <typename Visit>
bool allTiles(int64_t rows, int64_t columns, Visit visit) {
  for (int64_t top = 0; top < rows; top += kTileSide) {
    for (int64_t left = 0; left < columns; left += kTileSide) {
      if (!visit(top, left, std::min(kTileSide, rows - top), std::min(kTileSide, columns - left))) return false;
    }
  }
  return true;
}

class StridedSource final : public ByteSource {
 public:
  StridedSource(Tensor base, const View& view, uint64_t size)
      : ByteSource(size, base.source()->depth() + 1),
        base_(std::move(base)),
        width_(bytesOf(base_.type())),
        origin_(view.offset),
        axes_(essentialAxes(view)) {}

  /// Cuts the range into the few boxes that make it up.
  void read(uint64_t offset, std::span<std::byte> out) const override {
    if (axes_.size() == 1 && axes_[0].from == 1) {
      return base_.source()->read(offset + static_cast<uint64_t>(origin_) * width_, out);
    }
    BoxReader reader(base_);
    auto position = static_cast<int64_t>(offset / width_);
    while (!out.empty()) {
      const auto wanted = static_cast<int64_t>(out.size() / width_);
      size_t outermost = 0;
      while (position % axes_[outermost].to != 0 || axes_[outermost].to > wanted) ++outermost;
      int64_t origin = origin_;
      for (const Axis& axis : axes_) origin += position / axis.to % axis.extent * axis.from;
      std::vector<Axis> box(axes_.begin() + static_cast<ptrdiff_t>(outermost), axes_.end());
      box[0].extent = std::min(box[0].extent - position / box[0].to % box[0].extent, wanted / box[0].to);
      reader.read(origin, box, out.data());
      position += box[0].extent * box[0].to;
      out = out.subspan(static_cast<size_t>(box[0].extent * box[0].to) * width_);
    }
  }

  /// A transposed matrix goes tile by tile: read in order, it would fetch the source a few bytes at a time.
  void stream(const ByteSink& sink) const override {
    if (axes_.size() != 2 || axes_[0].from != 1) return streamInOrder(sink);
    BoxReader reader(base_);
    Bytes tile;
    allTiles(axes_[0].extent, axes_[1].extent, [&](int64_t top, int64_t left, int64_t rows, int64_t columns) {
      tile.resize(static_cast<size_t>(rows * columns) * width_);
      std::array box{Axis{rows, 1, columns}, Axis{columns, axes_[1].from, 1}};
      reader.read(origin_ + top + left * axes_[1].from, box, tile.data());
      const size_t run = columns == axes_[1].extent ? tile.size() : static_cast<size_t>(columns) * width_;
      for (size_t row = 0; row * run < tile.size(); ++row) {
        const int64_t position = (top + static_cast<int64_t>(row)) * axes_[0].to + left;
        sink(static_cast<uint64_t>(position) * width_, std::span(tile).subspan(row * run, run));
      }
      return true;
    });
  }

 private:
  Tensor base_;
  size_t width_;
  int64_t origin_;
  std::vector<Axis> axes_;
};

/// Whether `count` rows of `a`, from `first` on, are the same columns of `b`.
bool rowsMatchColumns(const Tensor& a, const Tensor& b, int64_t first, int64_t count) {
  BoxReader readerA(a);
  BoxReader readerB(b);
  Bytes tileA;
  Bytes tileB;
  return allTiles(count, a.dims()[1], [&](int64_t top, int64_t left, int64_t rows, int64_t columns) {
    tileA.resize(static_cast<size_t>(rows * columns) * bytesOf(a.type()));
    tileB.resize(tileA.size());
    std::array boxA{Axis{columns, 1, rows}, Axis{rows, a.dims()[1], 1}};  // writes go fastest along the last axis
    std::array boxB{Axis{columns, b.dims()[1], rows}, Axis{rows, 1, 1}};
    readerA.read((first + top) * a.dims()[1] + left, boxA, tileA.data());
    readerB.read(left * b.dims()[1] + first + top, boxB, tileB.data());
    return std::memcmp(tileA.data(), tileB.data(), tileA.size()) == 0;
  });
}

}  // namespace

View View::whole(const Ints& dims) {
  View view{0, dims, Ints(dims.size())};
  int64_t stride = 1;
  for (size_t i = dims.size(); i-- > 0;) view.strides[i] = std::exchange(stride, stride * dims[i]);
  return view;
}

View View::permuted(const Ints& permutation) const {
  View view{offset, {}, {}};
  for (const int64_t axis : permutation) {
    view.dims.push_back(dims[static_cast<size_t>(axis)]);
    view.strides.push_back(strides[static_cast<size_t>(axis)]);
  }
  return view;
}

View View::sliced(size_t axis, int64_t start, int64_t length, int64_t step) const {
  View view = *this;
  view.dims[axis] = length;
  if (length > 0) view.offset += start * strides[axis];
  if (length > 1) view.strides[axis] *= step;  // a step that is never taken may be huge
  return view;
}

View View::broadcastTo(const Ints& target) const {
  View view{offset, target, Ints(target.size())};
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 1) view.strides[target.size() - dims.size() + i] = strides[i];
  }
  return view;
}

View View::tiled(const Ints& repeats) const {
  View view{offset, {}, {}};
  for (size_t i = 0; i < dims.size(); ++i) {
    view.dims.insert(view.dims.end(), {repeats[i], dims[i]});
    view.strides.insert(view.strides.end(), {0, strides[i]});
  }
  return view;
}

Ints View::indices() const {
  if (elementCount(dims) == 0) return {};
  Ints result{offset};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Ints longer;
    for (const int64_t index : result) {
      for (int64_t i = 0; i < dims[axis]; ++i) longer.push_back(index + i * strides[axis]);
    }
    result = std::move(longer);
  }
  return result;
}

Tensor viewed(const Tensor& tensor, const View& view) {
  const uint64_t size = storageBytes(tensor.type(), view.dims).value();
  if (size == 0) return {tensor.type(), view.dims, ownBytes({})};
  const std::vector<Axis> axes = essentialAxes(view);
  if (size == tensor.byteSize() && axes.size() == 1 && axes[0].from == 1) return tensor.reshaped(view.dims);
  return fromRecipe(tensor.type(), view.dims, std::make_shared<StridedSource>(tensor, view, size));
}

bool isTransposeOf(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || bytesOf(a.type()) == 0 || a.rank() != 2 || b.dims() != Ints{a.dims()[1], a.dims()[0]}) {
    return false;
  }
  // This reads both weights before a byte can be written, so a second thread takes half where one can be had.
  const int64_t half = a.dims()[0] / 2;
  auto lower = std::async([&] { return rowsMatchColumns(a, b, half, a.dims()[0] - half); });
  return rowsMatchColumns(a, b, 0, half) && lower.get();
}

}  // namespace onnxslim
