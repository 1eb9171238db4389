#include <algorithm>
#include <ranges>

#include "cli/arguments.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

/// As in "0.485,0.456,0.406", also with the brackets and spaces of a pasted list. One number stands for all three.
std::array<double, 3> parseColors(const std::string& text) {
  std::string plain = asTyped(text);
  std::erase_if(plain, [](char letter) { return std::string_view("[]() ").find(letter) != std::string_view::npos; });
  std::vector<double> numbers;
  for (const auto part : std::views::split(plain, ',')) numbers.push_back(parseAmount({part.begin(), part.end()}));
  if (numbers.size() == 1) numbers.resize(3, numbers[0]);
  if (numbers.size() != 3) throw UsageError(quote(text) + " is not three numbers, as in 0.485,0.456,0.406");
  if (std::ranges::max(numbers) > 2) throw UsageError(quote(text) + " is not for pixels from 0 to 1; divide it by 255");
  return {numbers[0], numbers[1], numbers[2]};
}

}  // namespace

void addImageFlags(Flags& flags, Arguments& arguments) {
  ImageFormat& format = arguments.image;
  flags.section("PICTURES", {Mode::Compare});
  flags.value("--image-mean", "R,G,B", "What the model subtracts from pixels that go from 0 to 1",
              [&](const std::string& text) { format.mean = parseColors(text); });
  flags.value("--image-std", "R,G,B", "What it then divides them by", [&](const std::string& text) {
    format.deviation = parseColors(text);
    if (std::ranges::min(*format.deviation) == 0) throw UsageError("each number must be above 0");
  });
  flags.toggle("--image-bgr", "The model takes blue first", format.isBgr);
  flags
      .toggle("--image-input", "Put that into the model, which then takes a picture's bytes as uint8 NHWC",
              [&] { arguments.options.edits.imageInput.emplace(); })
      .modes.clear();
}

void settleImageFormat(Arguments& arguments) {
  Options& options = arguments.options;
  const ImageFormat& format = arguments.image;
  const bool hasData = options.check && !options.check->data.empty();
  if (hasData) options.check->image = format;
  if (options.edits.imageInput) options.edits.imageInput = format;
  if ((format.mean || format.deviation || format.isBgr) && !hasData && !options.edits.imageInput)
    throw UsageError("--image-mean, --image-std and --image-bgr need --data or --image-input");
}

}  // namespace onnxslim::cli
