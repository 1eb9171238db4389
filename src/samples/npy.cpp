#include "samples/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "samples/zip.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "tensor/file_range.hpp"

namespace onnxslim {
namespace {

[[noreturn]] void throwDamaged() { throw Error("its NumPy header is damaged"); }

uint64_t littleEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return number;
}

std::string_view withoutLeading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header is a Python dictionary. This gives all that follows a key.
std::string_view after(std::string_view header, std::string_view key) {
  const size_t start = header.find(key);
  if (start == std::string_view::npos) throwDamaged();
  return withoutLeading(header.substr(start + key.size()), "'\": ");
}

Ints parseShape(std::string_view text) {
  constexpr size_t kMostAxes = 64;
  if (!text.starts_with('(')) throwDamaged();
  Ints dims;
  for (text = withoutLeading(text, "( "); !text.starts_with(')'); text = withoutLeading(text, "L, ")) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), dims.emplace_back());
    if (error != std::errc() || dims.size() > kMostAxes) throwDamaged();
    text = {end, text.end()};
  }
  return dims;
}

DataType typeNamed(std::string_view descriptor) {
  using enum DataType;
  constexpr auto kTypes = std::to_array<std::pair<std::string_view, DataType>>({
      {"b1", Bool},
      {"i1", Int8},
      {"i2", Int16},
      {"i4", Int32},
      {"i8", Int64},
      {"u1", Uint8},
      {"u2", Uint16},
      {"u4", Uint32},
      {"u8", Uint64},
      {"f2", Float16},
      {"f4", Float},
      {"f8", Double},
  });
  for (const auto& [code, type] : kTypes) {
    if (withoutLeading(descriptor, "<>|=") == code) return type;
  }
  throw Error("its element type " + quote(descriptor) + " is not a real number or a boolean");
}

Bytes toRowMajor(const Bytes& columns, const Ints& dims, size_t width) {
  Bytes rows(columns.size());
  for (size_t source = 0; source < columns.size() / width; ++source) {
    size_t target = 0;
    size_t rest = source;
    for (const int64_t dim : dims) {
      const auto size = static_cast<size_t>(dim);
      target = target * size + rest % size;
      rest /= size;
    }
    std::copy_n(&columns[source * width], width, &rows[target * width]);
  }
  return rows;
}

}  // namespace

Tensor parseNpy(const SourcePtr& content) {
  constexpr std::string_view kMagic = "\x93NUMPY";
  constexpr size_t kLengthAt = 8;
  constexpr uint64_t kLongestHeader = 1U << 16U;
  std::string start(std::min(content->size(), kLongestHeader), '\0');
  content->read(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with(kMagic) || start.size() < kLengthAt + 4) throw Error("it is not a NumPy array");
  const size_t lengthWidth = start[kMagic.size()] == 1 ? 2 : 4;
  const uint64_t dataAt = kLengthAt + lengthWidth + littleEndian(start.substr(kLengthAt, lengthWidth));
  if (dataAt > start.size()) throwDamaged();
  const std::string_view header = std::string_view(start).substr(0, dataAt).substr(kLengthAt + lengthWidth);

  std::string_view descriptor = after(header, "descr");
  descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
  const DataType type = typeNamed(descriptor);
  const Ints dims = parseShape(after(header, "shape"));
  const auto size = storageBytes(type, dims);
  if (!size) throwDamaged();
  if (*size > content->size() - dataAt) throw Error("it is cut short");

  Tensor stored(type, dims, partOf(content, dataAt, *size));
  const bool isByColumn = after(header, "fortran_order").starts_with("True");
  if (!isByColumn && !descriptor.starts_with('>')) return stored;
  Bytes bytes = stored.bytes();
  const size_t width = bytesOf(type);
  for (size_t at = 0; descriptor.starts_with('>') && at < bytes.size(); at += width) {
    std::ranges::reverse(std::span(bytes).subspan(at, width));
  }
  if (isByColumn) bytes = toRowMajor(bytes, dims, width);
  return {type, dims, ownBytes(std::move(bytes))};
}

std::vector<NamedTensor> parseNpz(const ByteSource& content) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<NamedTensor> arrays;
  forEachZipEntry(content, [&](std::string_view name, const SourcePtr& entry) {
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    withContext("array " + quote(name), [&] { arrays.push_back({std::string(name), parseNpy(entry)}); });
  });
  return arrays;
}

std::vector<NamedTensor> readArrays(const std::filesystem::path& file) {
  const auto opened = std::make_shared<InputFile>(file, quote(file.string()), false);
  const SourcePtr content = std::make_shared<FileRange>(opened, 0, opened->size());
  return withContext(cannot("load", file), [&] {
    return lowerCase(file.string()).ends_with(".npy") ? std::vector<NamedTensor>{{{}, parseNpy(content)}}
                                                      : parseNpz(*content);
  });
}

}  // namespace onnxslim
