#include "pipeline/image_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "pipeline/json_settings.hpp"
#include "samples/pictures/picture.hpp"
#include "samples/user_data.hpp"
#include "support/error_context.hpp"
#include "support/wording.hpp"

namespace onnxslim {
namespace {

using Colors = std::array<double, 3>;

/// A single number stands for all three.
Colors colorsAt(const JsonSettings& config, const char* key, double fallback) {
  JsonSettings found = config.value(key, JsonSettings());
  if (found.is_array() && found.size() == 1) found = JsonSettings(found[0]);
  if (found.is_null() || found.is_number()) found = std::vector(3, found.is_null() ? fallback : found.get<double>());
  if (found.size() != 3) throw Error(fmt::format("its {} is not three numbers", key));
  return found.get<Colors>();
}

std::optional<std::array<int64_t, 2>> sizeIn(const JsonSettings& config) {
  constexpr int64_t kLongestSide = 16384;
  const bool crops = config.contains("crop_size") && config.value("do_center_crop", JsonSettings()) != false;
  const JsonSettings size = config.value(crops ? "crop_size" : "size", JsonSettings());
  const auto sideOf = [&](const char* key) {
    const JsonSettings side = size.is_object() ? size.value(key, size.value("shortest_edge", JsonSettings())) : size;
    return side.is_number() && side >= 1 && side <= kLongestSide ? side.get<int64_t>() : 0;
  };
  const std::array sides{sideOf("height"), sideOf("width")};
  return std::ranges::count(sides, 0) == 0 ? std::optional(sides) : std::nullopt;
}

ImageFormat formatIn(const JsonSettings& config) {
  const auto isOn = [&](const char* key) { return config.value(key, JsonSettings()) != false; };
  const JsonSettings factor = config.value("rescale_factor", JsonSettings());
  // What the model gets for a pixel of 1, before it is normalized.
  const double range = 255 * (isOn("do_rescale") ? (factor.is_null() ? 1.0 / 255 : factor.get<double>()) : 1);
  Colors mean = isOn("do_normalize") ? colorsAt(config, "image_mean", 0) : Colors{0, 0, 0};
  Colors deviation = isOn("do_normalize") ? colorsAt(config, "image_std", 1) : Colors{1, 1, 1};
  if (range <= 0 || std::ranges::min(deviation) <= 0) throw Error("its image_std and rescale_factor must be above 0");
  for (double& each : mean) each /= range;
  for (double& each : deviation) each /= range;
  return {mean, deviation, config.value("do_flip_channel_order", JsonSettings()) == true, sizeIn(config)};
}

}  // namespace

ImageFormat withImageConfig(ImageFormat format, const std::filesystem::path& model) {
  const std::filesystem::path path = model.parent_path() / "preprocessor_config.json";
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return format;
  const JsonSettings config = readSettings(path);
  const ImageFormat stored = withContext<std::exception>(cannot("use", path), [&] { return formatIn(config); });
  if (!format.mean) format.mean = stored.mean;
  if (!format.deviation) format.deviation = stored.deviation;
  if (!format.size) format.size = stored.size;
  format.isBgr |= stored.isBgr;
  return format;
}

CheckOptions withImageConfig(CheckOptions options, const std::filesystem::path& model) {
  if (std::ranges::any_of(listDataFiles(options.data).files, isPictureFile))
    options.image = withImageConfig(options.image, model);
  return options;
}

std::vector<std::string> notesOnSamples(const CheckOptions& options) {
  const SampleFiles listed = listDataFiles(options.data);
  std::vector<std::string> notes;
  if (const auto count = std::ranges::count_if(listed.files, isPictureFile)) {
    const ImageFormat& format = options.image;
    notes.push_back(fmt::format("Found {}. A float input gets (pixel / 255 - [{:.4g}]) / [{:.4g}], as {}.",
                                countOf(count, "picture"), fmt::join(format.mean.value_or(Colors{0, 0, 0}), ","),
                                fmt::join(format.deviation.value_or(Colors{1, 1, 1}), ","),
                                format.isBgr ? "BGR" : "RGB"));
  }
  if (listed.skipped > 0)
    notes.push_back("Skipped " + countOf(listed.skipped, "file") + " of --data, as neither arrays nor pictures.");
  return notes;
}

}  // namespace onnxslim
