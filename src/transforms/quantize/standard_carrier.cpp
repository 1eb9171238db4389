#include <algorithm>

#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/site.hpp"

namespace onnxslim::quantize {
namespace {

/// For each byte, the two int4 codes in it.
Tensor codesOfEachByte() {
  Ints codes;
  for (unsigned byte = 0; byte < 256; ++byte) {
    for (const unsigned half : {byte & 15U, byte >> 4U}) codes.push_back(int64_t{half ^ 8U} - 8);
  }
  return Tensor::ofIntegers(DataType::Int8, {256, 2}, codes);
}

/// Stores a table row by row, and any other matrix depth first, which is the form that runtimes fuse with a product.
/// Each reader gets a DequantizeLinear of its own for the same reason.
class StandardCarrier {
 public:
  StandardCarrier(Model& model, const Weight& weight, const Form& form, const Rounded& rounded)
      : weight_(weight),
        form_(form),
        isTable_(weight.hasReader(Reader::Kind::Lookup)),
        codes_(&model.newConstant(storedCodes(rounded.codes), weight.constant->name + "_codes")),
        scales_(&model.newConstant(storedScales(rounded.scales), weight.constant->name + "_scales")) {}

  void serve(const Site& site) const {
    switch (site.reader().kind) {
      case Reader::Kind::Product:
        std::erase_if(site.node().attributes, [](const Attribute& attribute) { return attribute.name == "transB"; });
        return site.node().setInput(site.reader().input, depthFirstWeight(site));
      case Reader::Kind::Convolution:
        return site.node().setInput(site.reader().input, kernel(site));
      case Reader::Kind::Lookup:
        return site.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(site, indices, rank); });
    }
  }

 private:
  const Ints& dims() const { return weight_.constant->constant->dims(); }

  /// Such a table has an axis for its blocks, over which the scales broadcast.
  bool isCastTable() const { return isTable_ && form_.carrier == Carrier::Cast; }

  /// Takes the codes or the scales.
  Tensor inStoredOrder(const Tensor& matrix) const {
    if (dims().size() > 2 || weight_.depthAxis == (isTable_ ? 1 : 0)) return matrix;
    return viewed(matrix, View::whole(matrix.dims()).permuted({1, 0}));
  }

  /// Gather takes no int4, so a table holds the same bytes as uint8.
  Tensor storedCodes(const Tensor& matrix) const {
    Tensor codes = dims().size() > 2 ? matrix.reshaped(dims()) : inStoredOrder(matrix);
    if (isCastTable()) return codes.reshaped({weight_.channels(), form_.blocksPerChannel(weight_), *form_.blockSize});
    if (form_.bits == 8) return codes;
    const Tensor packed = packedAsInt4(codes);
    return isTable_ ? Tensor(DataType::Uint8, {weight_.channels(), weight_.depth() / 2}, packed.source()) : packed;
  }

  Tensor storedScales(const Tensor& matrix) const {
    if (!form_.blockSize) {
      Ints shape(form_.carrier == Carrier::Cast ? dims().size() : 1, 1);
      shape[0] = weight_.channels();
      return matrix.reshaped(shape);
    }
    if (isCastTable()) return inStoredOrder(matrix).reshaped({weight_.channels(), form_.blocksPerChannel(weight_), 1});
    if (dims().size() == 2) return inStoredOrder(matrix);
    Ints stack = dims();
    stack[stack.size() - 2] /= *form_.blockSize;
    return matrix.reshaped(stack);
  }

  Value* dequantize(const Site& site, Value* codes, Value* scales, int64_t axis) const {
    Attributes attributes{{"axis", axis}};
    if (form_.blockSize) attributes.push_back({"block_size", int64_t{*form_.blockSize}});
    return site.add(Op::DequantizeLinear, {codes, site.asReaderType(scales, form_.scaleType(weight_))}, attributes);
  }

  Value* castAndScale(const Site& site, Value* codes, Value* scales) const {
    return site.add(Op::Mul,
                    {site.cast(codes, site.reader().type), site.asReaderType(scales, form_.scaleType(weight_))});
  }

  /// Rows of a table that come after `rank` other axes, as int8.
  Value* unpack(const Site& site, Value* rows, size_t rank) const {
    if (form_.bits == 8) return rows;
    return site.joinRows(site.add(Op::Gather, {site.constant(codesOfEachByte()), site.cast(rows, DataType::Int32)}),
                         rank, weight_.depth());
  }

  /// ONNX Runtime fuses a DequantizeLinear and a product into a MatMulNBits of integers, unless the axis is negative.
  /// That kernel is wrong in fp16, and does not load with a weight of an outer graph.
  bool mayBeFused(const Site& site) const {
    const auto isHere = [&](const Reader& reader) { return reader.node->graph == site.node().graph; };
    return site.reader().type == DataType::Float &&
           (site.node().graph->owner == nullptr || std::ranges::all_of(weight_.readers, isHere));
  }

  /// A table is turned before it is dequantized, since runtimes then do that only once.
  Value* depthFirstWeight(const Site& site) const {
    const auto turn = [&](Value* matrix) { return site.add(Op::Transpose, {matrix}, {{"perm", Ints{1, 0}}}); };
    if (isCastTable()) return turn(site.joinRows(castAndScale(site, codes_, scales_), 1, weight_.depth()));
    return dequantize(site, isTable_ ? turn(unpack(site, codes_, 1)) : codes_,
                      isTable_ && form_.blockSize ? turn(scales_) : scales_,
                      (mayBeFused(site) ? std::ssize(dims()) : 0) - (form_.blockSize ? 2 : 1));
  }

  Value* kernel(const Site& site) const {
    return form_.carrier == Carrier::Cast ? castAndScale(site, codes_, scales_) : dequantize(site, codes_, scales_, 0);
  }

  Value* rowsAt(const Site& site, Value* indices, size_t rank) const {
    Value* codes = unpack(site, site.add(Op::Gather, {codes_, indices}), rank);
    Value* scales = site.add(Op::Gather, {scales_, indices});
    if (isCastTable()) return site.joinRows(castAndScale(site, codes, scales), rank, weight_.depth());
    if (form_.blockSize) return dequantize(site, codes, scales, static_cast<int64_t>(rank));
    // Without blocks, the scales of a DequantizeLinear vary along one axis only.
    return castAndScale(site, codes, site.add(Op::Unsqueeze, {scales, site.list({-1})}));
  }

  const Weight& weight_;
  const Form& form_;
  bool isTable_;
  Value* codes_;
  Value* scales_;
};

}  // namespace

void carryInStandardOperators(Model& model, const Weight& weight, const Form& form, const Rounded& rounded) {
  const StandardCarrier carrier(model, weight, form, rounded);
  for (const Reader& reader : weight.readers) carrier.serve(Site(model, weight, reader));
}

}  // namespace onnxslim::quantize
