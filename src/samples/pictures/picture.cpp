#include "samples/pictures/picture.hpp"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>

#include "platform/file.hpp"
#include "support/error_context.hpp"

namespace onnxslim {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kColors = 3;

void requireUsualSize(const Picture& picture) {
  constexpr int64_t kMostPixels = int64_t{1} << 27U;
  if (picture.height * picture.width > kMostPixels) throw Error("it has more than 128 million pixels");
}

/// Keeps the first three of four channels, each times the fourth if `areInks`.
void dropFourthChannel(Picture& picture, bool areInks) {
  std::vector<uint8_t>& pixels = picture.pixels;
  const size_t count = pixels.size() / 4;
  for (size_t i = 0; i < count; ++i) {
    const int factor = areInks ? pixels[4 * i + 3] : 255;
    for (size_t color = 0; color < kColors; ++color)
      pixels[kColors * i + color] = static_cast<uint8_t>(pixels[4 * i + color] * factor / 255);
  }
  pixels.resize(count * kColors);
}

Picture decodePng(std::string_view bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&image, png_image_free);
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0) throw Error(printable(image.message));
  Picture picture{image.height, image.width};
  requireUsualSize(picture);
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // or it would brighten such a picture
  picture.pixels.resize(picture.height * picture.width * 4);
  if (png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) == 0)
    throw Error(printable(image.message));
  dropFourthChannel(picture, false);
  return picture;
}

Picture decodeJpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto require = [&](int status) {
    if (status == 0) return;
    // Cameras leave harmless oddities, which are warnings. So is a file that is cut short.
    const std::string message = tjGetErrorStr2(decoder.get());
    if (tjGetErrorCode(decoder.get()) != TJERR_WARNING || lowerCase(message).find("premature end") != std::string::npos)
      throw Error(printable(message));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0;
  int height = 0;
  int sampling = 0;
  int space = 0;
  require(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &sampling, &space));
  if (width <= 0 || height <= 0) throw Error("it holds no pixels");
  Picture picture{height, width};
  requireUsualSize(picture);
  const bool hasInks = space == TJCS_CMYK || space == TJCS_YCCK;
  picture.pixels.resize(picture.height * picture.width * 4);
  require(tjDecompress2(decoder.get(), data, bytes.size(), picture.pixels.data(), 0, 0, 0,
                        hasInks ? TJPF_CMYK : TJPF_RGBX, 0));
  dropFourthChannel(picture, hasInks);
  return picture;
}

/// From 1 to 8, as EXIF counts. Its data follow `marker`, and are a TIFF header and a list of tags.
uint64_t orientationIn(std::string_view bytes, std::string_view marker) {
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kTagBytes = 12;
  const size_t start = bytes.find(marker);
  const std::string_view tiff = start == std::string_view::npos ? "" : bytes.substr(start + marker.size());
  if (!tiff.starts_with("II*\0"sv) && !tiff.starts_with("MM\0*"sv)) return 1;
  const auto numberAt = [&](uint64_t at, uint64_t size) {
    uint64_t number = 0;
    for (uint64_t i = 0; i < size && at + size <= tiff.size(); ++i)
      number = number << 8U | static_cast<unsigned char>(tiff[tiff[0] == 'M' ? at + i : at + size - 1 - i]);
    return number;
  };
  const uint64_t list = numberAt(4, 4);
  for (uint64_t tag = 0; tag < numberAt(list, 2); ++tag) {
    const uint64_t at = list + 2 + tag * kTagBytes;
    if (numberAt(at, 2) == kOrientationTag) return numberAt(at + 8, 2);
  }
  return 1;
}

Picture upright(Picture stored, uint64_t orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool swapsAxes = orientation >= 5;
  const bool reversesColumns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reversesRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture turned{swapsAxes ? stored.width : stored.height, swapsAxes ? stored.height : stored.width};
  turned.pixels.resize(stored.pixels.size());
  for (int64_t row = 0; row < stored.height; ++row) {
    for (int64_t column = 0; column < stored.width; ++column) {
      const int64_t y = reversesRows ? stored.height - 1 - row : row;
      const int64_t x = reversesColumns ? stored.width - 1 - column : column;
      const int64_t place = swapsAxes ? x * turned.width + y : y * turned.width + x;
      std::copy_n(&stored.pixels[(row * stored.width + column) * kColors], kColors, &turned.pixels[place * kColors]);
    }
  }
  return turned;
}

/// Resizes the middle axis of [any, from, inner] with a triangle that is as wide as two new or two old pixels.
template <typename Number>
std::vector<float> resizedAlong(const std::vector<Number>& numbers, int64_t from, int64_t to, int64_t inner) {
  const int64_t outer = std::ssize(numbers) / from / inner;
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(step, 1.0);
  std::vector<float> result(outer * to * inner);
  for (int64_t place = 0; place < to; ++place) {
    const double center = (static_cast<double>(place) + 0.5) * step - 0.5;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(center - reach)), 0);
    std::vector<double> weights;
    for (int64_t at = first; at < from && static_cast<double>(at) <= center + reach; ++at)
      weights.push_back(1 - std::abs(static_cast<double>(at) - center) / reach);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (int64_t line = 0; line < outer; ++line) {
      const std::span sums = std::span(result).subspan((line * to + place) * inner, inner);
      for (int64_t tap = 0; tap < std::ssize(weights); ++tap) {
        const auto weight = static_cast<float>(weights[tap] / total);
        const Number* source = &numbers[(line * from + first + tap) * inner];
        for (int64_t i = 0; i < inner; ++i) sums[i] += weight * static_cast<float>(source[i]);
      }
    }
  }
  return result;
}

}  // namespace

bool isPictureFile(const std::filesystem::path& file) {
  const std::string extension = lowerCase(file.extension().string());
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Picture readPicture(const std::filesystem::path& file) {
  const InputFile opened(file, quote(file.string()), true);
  return withContext(cannot("read the picture", file), [&] {
    if (opened.size() > INT32_MAX) throw Error("it is larger than 2 GB");
    std::string bytes(opened.size(), '\0');
    opened.read(0, std::as_writable_bytes(std::span(bytes)));
    // Data sets hold files that are named for the other format.
    if (bytes.starts_with("\x89PNG")) return upright(decodePng(bytes), orientationIn(bytes, "eXIf"));
    if (bytes.starts_with("\xFF\xD8")) return upright(decodeJpeg(bytes), orientationIn(bytes, "Exif\0\0"sv));
    throw Error("it is neither a PNG nor a JPEG file");
  });
}

std::vector<float> resized(const Picture& picture, int64_t height, int64_t width) {
  return resizedAlong(resizedAlong(picture.pixels, picture.height, height, picture.width * kColors), picture.width,
                      width, kColors);
}

}  // namespace onnxslim
