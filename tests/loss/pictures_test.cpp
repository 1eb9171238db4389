#include <png.h>
#include <turbojpeg.h>

#include "infer/inference.hpp"
#include "loss/fixture.hpp"
#include "pipeline/image_config.hpp"
#include "runtime/runtime.hpp"
#include "samples/pictures/picture.hpp"
#include "samples/user_data.hpp"

namespace onnxslim::test {
namespace {

using namespace std::string_literals;
using Numbers = std::vector<double>;
using Pixels = std::vector<uint8_t>;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

template <typename Number>
std::string png(uint32_t width, uint32_t format, const std::vector<Number>& numbers) {
  const auto height = static_cast<uint32_t>(numbers.size() / width / PNG_IMAGE_PIXEL_CHANNELS(format));
  png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = format};
  std::string bytes(4096, '\0');
  png_alloc_size_t size = bytes.size();
  EXPECT_NE(png_image_write_to_memory(&image, bytes.data(), &size, 0, numbers.data(), 0, nullptr), 0);
  return bytes.substr(0, size);
}

/// 32 pixels wide and 16 high, in gray. Its top left eighth is white, and the rest is black.
std::string jpeg(char orientation) {
  Pixels pixels(size_t{32} * 16);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i / 32 < 8 && i % 32 < 8 ? 255 : 0;
  const std::unique_ptr<void, decltype(&tjDestroy)> encoder(tjInitCompress(), tjDestroy);
  unsigned char* data = nullptr;
  unsigned long size = 0;
  EXPECT_EQ(tjCompress2(encoder.get(), pixels.data(), 32, 0, 16, TJPF_GRAY, &data, &size, TJSAMP_GRAY, 100, 0), 0);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  tjFree(data);
  const std::string exif = "\xFF\xE1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s;
  return bytes.insert(2, exif + orientation + std::string(6, '\0'));
}

constexpr const char* kClassifier = R"(g (float[N,3,8,8] x, float[16,3,3,3] W, float[16] B) => (float[N,16,8,8] y) {
    y = Conv<pads = [1,1,1,1]>(x, W, B) })";

class Pictures : public LossTest {
 protected:
  Picture decoded(const std::string& bytes) {
    writeFile(folder / "a.png", bytes);
    return readPicture(folder / "a.png");
  }

  /// What an input of this type and shape gets of a.png.
  Tensor fed(const std::string& input, const ImageFormat& format = {}) {
    const auto model = importText(atOpset(17, "g (" + input + " x) => (" + input + " y) { y = Identity(x) }"));
    completeFacts(*model);
    return readData({.data = {folder / "a.png"}, .image = format}, *model->graph, {}, 1).at(0).inputs.at(0).tensor;
  }

  ImageFormat configured(const std::string& json, const ImageFormat& given = {}) {
    writeFile(folder / "preprocessor_config.json", json);
    return withImageConfig(given, folder / "raw.onnx");
  }

  Numbers outputOf(const std::string& model, const Tensor& input) {
    return Session::ofFile(folder / model).run({{"x", input}}, {"y"}).at(0).at(0).numbers();
  }
};

TEST_F(Pictures, GrayAlphaAnd16BitsBecomeThreeBytes) {
  EXPECT_THAT(decoded(png(2, PNG_FORMAT_GRAY, Pixels{7, 200})).pixels, ElementsAre(7, 7, 7, 200, 200, 200));
  EXPECT_THAT(decoded(png(1, PNG_FORMAT_RGBA, Pixels{1, 2, 3, 128})).pixels, ElementsAre(1, 2, 3));
  std::string deep = png(1, PNG_FORMAT_LINEAR_RGB, std::vector<uint16_t>{0, 128 * 257, 65535});
  deep.erase(deep.find("gAMA") - 4, 16);  // as most programs write it
  EXPECT_THAT(decoded(deep).pixels, ElementsAre(0, 128, 255));
}

TEST_F(Pictures, EachOrientationIsTurnedUpright) {
  // For each orientation, whether the white corner ends up at the right, and at the bottom.
  const std::vector<std::pair<bool, bool>> corners{{false, false}, {true, false}, {true, true}, {false, true}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const Picture picture = decoded(jpeg(orientation));
    ASSERT_EQ(picture.width, orientation < 5 ? 32 : 16);
    const auto [isRight, isBottom] = corners[(orientation - 1) % 4];
    const int64_t place = (isBottom ? picture.height - 1 : 0) * picture.width + (isRight ? picture.width - 1 : 0);
    EXPECT_GT(picture.pixels.at(3 * place), 250) << int{orientation};
  }
}

TEST_F(Pictures, TheyAreResizedAndLaidOutAsTheInputSays) {
  writeFile(folder / "a.png", png(2, PNG_FORMAT_RGB, Pixels{0, 51, 255, 102, 51, 255}));
  const auto near = [](const Numbers& numbers) { return Pointwise(DoubleNear(1e-6), numbers); };
  EXPECT_THAT(fed("float[N,3,1,2]").numbers(), near({0, 0.4, 0.2, 0.2, 1, 1}));
  EXPECT_THAT(fed("uint8[1,1,2,3]").numbers(), near({0, 51, 255, 102, 51, 255}));
  EXPECT_THAT(fed("float[N,3,1,1]").numbers(), near({0.2, 0.2, 1}));
  EXPECT_THAT(fed("float[N,1,1,1]").numbers(), near({0.299 * 0.2 + 0.587 * 0.2 + 0.114}));
  EXPECT_THAT(fed("float[N,3,1,1]", {{{0.1, 0.2, 0.5}}, {{0.5, 1, 0.25}}, true}).numbers(), near({2, 0, 0.2}));
  EXPECT_EQ(fed("float[N,3,16,W]").dims(), (Ints{1, 3, 16, 32}));
  EXPECT_EQ(fed("float[N,3,H,W]").dims(), (Ints{1, 3, 224, 224}));
}

TEST_F(Pictures, TheConfigFillsInWhatTheFlagsLeaveOpen) {
  const std::string json =
      R"({"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5, "crop_size": {"height": 4, "width": 6}})";
  const ImageFormat format = configured("\xEF\xBB\xBF" + json, {.deviation = {{1, 2, 3}}});
  EXPECT_THAT(format.mean.value(), Pointwise(DoubleNear(1e-12), {0.1, 0.2, 0.3}));
  EXPECT_THAT(format.deviation.value(), ElementsAre(1, 2, 3));
  EXPECT_THAT(format.size.value(), ElementsAre(4, 6));
  EXPECT_DOUBLE_EQ(configured(R"({"do_rescale": false, "do_normalize": false})").deviation->at(0), 1.0 / 255);
  put("raw.onnx", kClassifier);
  writeFile(folder / "preprocessor_config.json", R"({"image_std": [1, 2]})");
  EXPECT_TRUE(fails("raw.onnx out.onnx --image-input", 1, "preprocessor_config.json': its image_std is not three"));
}

TEST_F(Pictures, OtherFilesAreCountedAndADamagedPictureIsNamed) {
  put("raw.onnx", kClassifier);
  fs::create_directory(folder / "data");
  writeFile(folder / "data/a.JPG", jpeg(1));
  writeFile(folder / "data/b.png", png(1, PNG_FORMAT_RGB, Pixels{9, 99, 199}));
  writeFile(folder / "data/labels.txt", "cat");
  EXPECT_EQ(run("raw.onnx good.onnx --dtype fp16 --data data"), 0) << printed;
  EXPECT_TRUE(says("Found 2 pictures"));
  EXPECT_TRUE(says("Skipped 1 file"));
  const std::string whole = png(1, PNG_FORMAT_RGB, Pixels{9, 99, 199});
  for (const std::string& damaged : {whole.substr(0, whole.size() - 20), jpeg(1).substr(0, 200), "text"s, ""s}) {
    writeFile(folder / "data/c.png", damaged);
    EXPECT_TRUE(fails("raw.onnx out.onnx --dtype fp16 --data data", 1, "cannot read the picture 'data/c.png'"));
  }
  EXPECT_TRUE(wroteNothing());
}

TEST_F(Pictures, ImageInputGivesOfTheBytesWhatTheOriginalGivesOfThePreparedPicture) {
  put("raw.onnx", kClassifier);
  Pixels pixels(size_t{8} * 8 * 3);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint8_t>(i * 37);
  writeFile(folder / "a.png", png(8, PNG_FORMAT_RGB, pixels));
  for (const bool isBgr : {false, true}) {
    const Json after = result(
        "raw.onnx out.onnx --image-input --image-mean 0.4,0.5,0.6 --image-std '[0.2, 0.3, 0.4]' "
        "--model-check"s +
        (isBgr ? " --image-bgr" : ""));
    EXPECT_EQ(after["inputs"][0], Json::parse(R"({"name": "x", "type": "uint8", "shape": ["N", 8, 8, 3]})"));
    EXPECT_EQ(after["ops"], Json::parse(R"({"Transpose": 1, "Cast": 1, "Sub": 1, "Conv": 1})"));
    const Tensor prepared = fed("float[N,3,8,8]", {{{0.4, 0.5, 0.6}}, {{0.2, 0.3, 0.4}}, isBgr});
    EXPECT_THAT(outputOf("out.onnx", fed("uint8[N,8,8,3]")),
                Pointwise(DoubleNear(1e-4), outputOf("raw.onnx", prepared)));
  }
  EXPECT_EQ(result("raw.onnx out.onnx --image-input --dtype fp16 --data a.png")["loss"]["samples"], "real");
}

TEST_F(Pictures, MistakesInTheFlagsAreExplained) {
  EXPECT_TRUE(fails("raw.onnx out.onnx --image-input", 1, "needs just one float input of 4 axes"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --image-input --image-mean 124,116,104", 2, "divide it by 255"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --image-input --image-std 1,0,1", 2, "above 0"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --image-bgr", 2, "need --data or --image-input"));
}

}  // namespace
}  // namespace onnxslim::test
