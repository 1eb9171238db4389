#include "samples/user_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "samples/decoder_inputs.hpp"
#include "samples/input_roles.hpp"
#include "samples/npy.hpp"
#include "samples/pictures/picture_input.hpp"
#include "support/draws.hpp"
#include "support/error_context.hpp"
#include "support/wording.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// The data can be read, but is not for this model.
class DataMisfit : public Error {
 public:
  using Error::Error;
};

bool isArrayFile(const fs::path& path, std::string_view extension) {
  return lowerCase(path.extension().string()) == extension;
}

std::string describeAxes(const std::vector<DeclaredType::Axis>& axes) {
  std::vector<std::string> parts;
  for (const auto& [size, name] : axes)
    parts.push_back(size >= 0 ? std::to_string(size) : (name.empty() ? "?" : printable(name)));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

/// One input's array in one file, cut into samples.
class InputColumn {
 public:
  InputColumn(const Port& port, const Value& input, Tensor array) : port_(&port), array_(std::move(array)) {
    const size_t rank = port.declared.axes ? port.declared.axes->size() : array_.rank();
    const bool isOneSample =
        array_.rank() + 1 == rank || array_.rank() == 0 || (rank == 1 && array_.rank() == 1 && roleOf(input).isSignal);
    if (isOneSample) {
      Ints dims = array_.dims();
      dims.insert(dims.begin(), 1);
      array_ = array_.reshaped(dims);
    }
    dims_ = array_.dims();
    if (array_.rank() == rank + 1) {  // each row is a whole input
      dims_.erase(dims_.begin());
    } else {
      dims_[0] = batch_ = port.declared.axes && rank > 0 ? std::max<int64_t>(port.declared.axes->front().size, 1) : 1;
    }
  }

  const Port& port() const { return *port_; }
  int64_t count() const { return ceilDivide(array_.dims()[0], batch_); }

  void requireFit() const {
    const auto fits = [](const DeclaredType::Axis& axis, int64_t size) { return axis.size < 0 || axis.size == size; };
    if (const auto& axes = port_->declared.axes; axes && !std::ranges::equal(*axes, dims_, fits)) {
      throw DataMisfit(fmt::format("the input {} has the shape {}, and the sample has {}", quote(port_->name),
                                   describeAxes(*axes), dims_));
    }
    if (isFloat(array_.type()) && !isFloat(port_->declared.type)) throw DataMisfit(whyNotOfType(*port_, array_));
  }

  /// A fixed batch takes several rows, and the last batch starts over. A single sample serves all those of its file.
  Tensor sample(int64_t index) const {
    const int64_t rows = array_.dims()[0];
    const uint64_t rowBytes = array_.byteSize() / rows;
    std::vector<Tensor> parts;
    for (int64_t row = index % count() * batch_; std::ssize(parts) < batch_; ++row) {
      parts.emplace_back(array_.type(), Ints{array_.count() / rows},
                         partOf(array_.source(), row % rows * rowBytes, rowBytes));
    }
    const Tensor joined = (parts.size() == 1 ? parts[0] : concatenated(parts, 0)).reshaped(dims_);
    std::optional<Tensor> typed = asTypeOf(*port_, joined);
    if (!typed) throw DataMisfit(whyNotOfType(*port_, joined));
    return std::move(*typed);
  }

 private:
  const Port* port_;
  Tensor array_;
  Ints dims_;
  int64_t batch_ = 1;
};

bool isRequired(const Port& port) { return !port.fallback && port.declared.kind == Fact::Kind::Tensor; }

/// The samples of one archive, of one array, of one picture, or of the arrays in a folder that are named after inputs.
class SampleFile {
 public:
  /// Throws DataMisfit.
  SampleFile(const Paths& files, Graph& graph, const std::optional<DecoderPorts>& decoder, const GivenInputs& given)
      : graph_(&graph), decoder_(&decoder), given_(&given), file_(files.front()) {
    if (isPictureFile(file_)) {
      withContext<DataMisfit, DataMisfit>(labelOf(0) + " does not fit", [&] { takePicture(); });
      return;
    }
    std::vector<NamedTensor> arrays;
    for (const fs::path& file : files) {
      for (NamedTensor& array : readArrays(file))
        arrays.push_back({array.name.empty() ? file.stem().string() : array.name, std::move(array.tensor)});
    }
    withContext<DataMisfit, DataMisfit>(labelOf(0) + " does not fit", [&] { takeArrays(arrays); });
  }

  int64_t count() const { return count_; }

  DataSample sample(int64_t index, const ImageFormat& format) const {
    InputSet inputs;
    if (pictureInput_) inputs.push_back(pictureAsInput(format));
    withContext(labelOf(index) + " does not fit", [&] {
      for (const InputColumn& column : columns_) inputs.push_back({column.port().name, column.sample(index)});
    });
    const auto addIfAbsent = [&](const NamedTensor& input) {
      if (std::ranges::count(inputs, input.name, &NamedTensor::name) == 0) inputs.push_back(input);
    };
    for (const auto& [name, input] : *given_) {
      if (input.tensor) addIfAbsent({name, *input.tensor});
    }
    if (isPrompt()) {
      const Tensor ids = std::ranges::find(inputs, portAt((*decoder_)->ids).name, &NamedTensor::name)->tensor;
      std::ranges::for_each(decoderInputs(*graph_, **decoder_, ids, 0), addIfAbsent);
    }
    return {labelOf(index), std::move(inputs)};
  }

 private:
  std::string labelOf(int64_t index) const {
    return (isPictureFile(file_) ? "the picture " : fmt::format("sample {} of ", index + 1)) + quote(file_.string());
  }

  const Port& portAt(size_t input) const { return graph_->inputPorts[input]; }

  bool hasColumn(const Port& port) const {
    return std::ranges::any_of(columns_, [&](const InputColumn& column) { return &column.port() == &port; });
  }

  /// A decoder needs only its tokens.
  bool isPrompt() const {
    return *decoder_ && hasColumn(portAt((*decoder_)->ids)) && !hasColumn(portAt((*decoder_)->caches.front().input));
  }

  bool isGiven(const Port& port) const { return given_->contains(port.name) && given_->at(port.name).tensor; }

  void takePicture() {
    pictureInput_ = pictureInputOf(*graph_);
    if (!pictureInput_) throw DataMisfit("the model must have just one input of 4 axes with 1 or 3 channels");
    for (const Port& port : graph_->inputPorts) {
      if (isRequired(port) && !isGiven(port) && &port != &portAt(pictureInput_->index))
        throw DataMisfit("the model also needs the input " + quote(port.name) +
                         ", which --model-check-inputs can give");
    }
    count_ = 1;
  }

  NamedTensor pictureAsInput(const ImageFormat& format) const {
    const Port& port = portAt(pictureInput_->index);
    Ints dims;
    for (const Dim& dim : *graph_->inputs[pictureInput_->index]->shape()) dims.push_back(dim.constant().value_or(-1));
    if (given_->contains(port.name)) dims = given_->at(port.name).dims;
    return {port.name, tensorOf(readPicture(file_), *pictureInput_, port.declared.type, dims, format)};
  }

  void takeArrays(const std::vector<NamedTensor>& arrays) {
    const std::vector<Port>& ports = graph_->inputPorts;
    const bool needsNoNames = arrays.size() == 1 && std::ranges::count_if(ports, isRequired) == 1;
    for (size_t i = 0; i < ports.size(); ++i) {
      const auto array = needsNoNames && isRequired(ports[i])
                             ? arrays.begin()
                             : std::ranges::find(arrays, ports[i].name, &NamedTensor::name);
      if (array == arrays.end()) continue;
      columns_.emplace_back(ports[i], *graph_->inputs[i], array->tensor).requireFit();
      count_ = std::max(count_, columns_.back().count());
    }
    for (const Port& port : ports) {
      if (!isRequired(port) || hasColumn(port) || isGiven(port) || isPrompt()) continue;
      constexpr size_t kMostNamed = 8;
      std::vector<std::string> names;
      for (const NamedTensor& array : arrays) names.push_back(array.name);
      throw DataMisfit(fmt::format("it has no array for the input {}; it has {}", quote(port.name),
                                   names.empty() ? "none" : quotedListOf(names, kMostNamed)));
    }
    if (count_ == 0) throw DataMisfit("the file holds no sample");
    for (const InputColumn& column : columns_) {
      if (column.count() == count_ || column.count() == 1) continue;
      throw DataMisfit(fmt::format("the file has {} for the input {}, and {} for another",
                                   countOf(column.count(), "sample"), quote(column.port().name), count_));
    }
  }

  Graph* graph_;
  const std::optional<DecoderPorts>* decoder_;
  const GivenInputs* given_;
  fs::path file_;
  std::optional<PictureInput> pictureInput_;
  std::vector<InputColumn> columns_;
  int64_t count_ = 0;
};

std::vector<Paths> groupedBySamples(const Paths& files, const Graph& graph) {
  std::vector<Paths> groups;
  std::map<fs::path, size_t> groupOfFolder;
  for (const fs::path& file : files) {
    const bool isOneInput =
        isArrayFile(file, ".npy") && std::ranges::count(graph.inputPorts, file.stem().string(), &Port::name) > 0;
    const size_t group =
        isOneInput ? groupOfFolder.try_emplace(file.parent_path(), groups.size()).first->second : groups.size();
    (group < groups.size() ? groups[group] : groups.emplace_back()).push_back(file);
  }
  return groups;
}

/// At most so many of the numbers below `count`, in a seeded random order.
Ints drawWithoutRepeats(int64_t count, size_t most) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run must take the same samples
  std::map<int64_t, int64_t> moved;
  const auto at = [&](int64_t place) -> int64_t& { return moved.try_emplace(place, place).first->second; };
  Ints drawn;
  for (int64_t place = 0; place < count && drawn.size() < most; ++place) {
    std::swap(at(place), at(drawInteger(place, std::min<int64_t>(count - 1, INT32_MAX), random)));
    drawn.push_back(at(place));
  }
  return drawn;
}

}  // namespace

SampleFiles listDataFiles(const Paths& paths) {
  SampleFiles listed;
  Paths& files = listed.files;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    std::set<fs::path> found;
    for (fs::recursive_directory_iterator entry(path, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (isArrayFile(entry->path(), ".npy") || isArrayFile(entry->path(), ".npz") ||
                 isPictureFile(entry->path())) {
        found.insert(entry->path());
      } else if (std::error_code unreadable; !entry->is_directory(unreadable)) {
        ++listed.skipped;
      }
    }
    if (error) throw Error(cannot("read", path) + ": " + error.message());
    if (found.empty()) throw Error("there is no .npz, .npy, PNG or JPEG file in " + quote(path.string()));
    files.insert(files.end(), found.begin(), found.end());
  }
  return listed;
}

std::vector<DataSample> readData(const CheckOptions& options, Graph& graph, const GivenInputs& given, size_t most) {
  const std::optional<DecoderPorts> decoder = decoderPortsOf(graph);
  std::map<int64_t, SampleFile> filesByEnd;
  int64_t count = 0;
  for (const Paths& group : groupedBySamples(listDataFiles(options.data).files, graph)) {
    SampleFile file(group, graph, decoder, given);
    count += file.count();
    filesByEnd.emplace(count, std::move(file));
  }
  std::vector<DataSample> samples;
  for (const int64_t index : drawWithoutRepeats(count, most)) {
    const auto& [end, file] = *filesByEnd.upper_bound(index);
    samples.push_back(file.sample(index - (end - file.count()), options.image));
  }
  return samples;
}

std::vector<std::string> whyDataMisfits(const Paths& files, Graph& graph) {
  const std::optional<DecoderPorts> decoder = decoderPortsOf(graph);
  std::map<fs::path, std::string> reasons;
  for (const Paths& group : groupedBySamples(files, graph)) {
    try {
      const SampleFile fitting(group, graph, decoder, {});
    } catch (const DataMisfit& misfit) {
      for (const fs::path& file : group) reasons[file] = misfit.what();
    }
  }
  std::vector<std::string> inOrder;
  for (const fs::path& file : files) inOrder.push_back(reasons[file]);
  return inOrder;
}

}  // namespace onnxslim
