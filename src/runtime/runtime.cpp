#include "runtime/runtime.hpp"

#include <array>
#include <ctime>
#include <mutex>

#include "platform/process.hpp"
#include "runtime/library.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

/// The runtime's official builds report their use over the network, and start on that before any call can stop them.
/// Only before `main` is it safe to change the environment, since no other thread reads it yet.
[[gnu::constructor]] void turnOffTelemetry() { setEnvironmentVariable("ORT_DISABLE_TELEMETRY", "1"); }

/// Loads the library, so it must be called before anything else of the runtime.
/// It is never released: it must outlive every session, also while the process exits.
const Ort::Env& environment() {
  static const Ort::Env* const kEnvironment = [] {
    void* entry = withContext("cannot load ONNX Runtime", [] { return loadSymbol("onnxruntime", "OrtGetApiBase"); });
    const OrtApi* api = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION);
    if (api == nullptr) throw Error("cannot load ONNX Runtime: the library is older than this build needs");
    Ort::InitApi(api);
    auto created = std::make_unique<Ort::Env>(ORT_LOGGING_LEVEL_FATAL, "onnxslim");
    created->DisableTelemetryEvents();
    constexpr size_t kGrowByWhatIsAsked = 1;  // and not by doubling
    const Ort::ArenaCfg arena({{"max_mem", size_t{256} << 20U}, {"arena_extend_strategy", kGrowByWhatIsAsked}});
    created->CreateAndRegisterAllocator(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), arena);
    return created.release();
  }();
  return *kEnvironment;
}

/// `model` is a path, or bytes and their count. A small model has no level.
template <typename... Location>
std::shared_ptr<OrtSession> load(std::optional<RuntimeLevel> level, Location... model) {
  const Ort::Env& shared = environment();
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(level > RuntimeLevel::Unoptimized ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.DisableMemPattern();  // planning one takes time that is quadratic in the nodes, and pays only over many runs
  if (level) {
    if (level == RuntimeLevel::Timed) options.SetIntraOpNumThreads(1);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  } else {
    options.SetIntraOpNumThreads(1).AddConfigEntry("session.use_env_allocators", "1");
  }
  return {Ort::Session(shared, model..., options).release(), Ort::GetApi().ReleaseSession};
}

std::shared_ptr<OrtSession> loadSmall(const std::string& encoded) {
  return load(std::nullopt, encoded.data(), encoded.size());
}

/// Loading costs ten times what running a small node does, and a model folds the same few operators over and over.
std::shared_ptr<OrtSession> recentOrLoaded(const std::string& encoded) {
  constexpr size_t kLargest = 512;  // too small for weights, which would stay in the arena
  constexpr size_t kMostKept = 16;
  using Sessions = std::map<std::string, std::shared_ptr<OrtSession>>;
  static Sessions* const kRecent = std::make_unique<Sessions>().release();  // the runtime may be gone at exit
  if (encoded.size() > kLargest) return loadSmall(encoded);
  if (const auto found = kRecent->find(encoded); found != kRecent->end()) return found->second;
  if (kRecent->size() == kMostKept) kRecent->clear();
  return kRecent->emplace(encoded, loadSmall(encoded)).first->second;
}

/// The C API lacks one of ONNX's types, and so gives other numbers to those after it.
constexpr auto kElementTypes = std::to_array<std::pair<DataType, ONNXTensorElementDataType>>({
    {DataType::Float, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
    {DataType::Uint8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
    {DataType::Int8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8},
    {DataType::Uint16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16},
    {DataType::Int16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16},
    {DataType::Int32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
    {DataType::Int64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
    {DataType::String, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING},
    {DataType::Bool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL},
    {DataType::Float16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
    {DataType::Double, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
    {DataType::Uint32, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32},
    {DataType::Uint64, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64},
    {DataType::Complex64, ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64},
    {DataType::Complex128, ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128},
    {DataType::Bfloat16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16},
    {DataType::Float8E4M3FN, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN},
    {DataType::Float8E4M3FNUZ, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ},
    {DataType::Float8E5M2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2},
    {DataType::Float8E5M2FNUZ, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ},
    {DataType::Uint4, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4},
    {DataType::Int4, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4},
    {DataType::Float4E2M1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1},
    {DataType::Uint2, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2},
    {DataType::Int2, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2},
});

ONNXTensorElementDataType toRuntimeType(DataType type) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (ours == type) return theirs;
  }
  throw RuntimeFailure("ONNX Runtime takes no tensor of the type " + std::string(nameOf(type)));
}

DataType fromRuntimeType(ONNXTensorElementDataType element) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (theirs == element) return ours;
  }
  return DataType::Undefined;
}

Ort::Value toValue(const Tensor& tensor) {
  Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.dims().data(), tensor.rank(),
                                              toRuntimeType(tensor.type()));
  if (tensor.type() != DataType::String) {
    tensor.source()->read(0, std::span(value.GetTensorMutableData<std::byte>(), tensor.byteSize()));
    return value;
  }
  size_t index = 0;
  for (const std::string& text : tensor.strings())
    text.copy(value.GetResizedStringTensorElementBuffer(index++, text.size()), text.size());
  return value;
}

Tensor toTensor(const Ort::Value& value, bool spills) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const Ints dims = info.GetShape();
  const DataType type = fromRuntimeType(info.GetElementType());
  if (type == DataType::String) {
    std::vector<std::string> texts(info.GetElementCount());
    for (size_t i = 0; i < texts.size(); ++i) texts[i] = value.GetStringTensorElement(i);
    return Tensor::ofStrings(dims, texts);
  }
  const auto size = storageBytes(type, dims);
  if (!size) throw RuntimeFailure("a result has an unknown element type");
  const std::span bytes(value.GetTensorData<std::byte>(), *size);
  if (!spills) return {type, dims, ownBytes({bytes.begin(), bytes.end()})};
  Spill spill(*size);
  spill.write(0, bytes);
  return {type, dims, std::move(spill).finish()};
}

/// Nested sequences and maps are flattened, and an empty optional gives nothing.
void collectTensors(const Ort::Value& value, bool spills, std::vector<Tensor>& tensors) {
  if (static_cast<const OrtValue*>(value) == nullptr || !value.HasValue()) return;
  if (value.IsTensor()) return tensors.push_back(toTensor(value, spills));
  const auto count = static_cast<int>(value.GetCount());
  for (int i = 0; i < count; ++i)
    collectTensors(value.GetValue(i, Ort::AllocatorWithDefaultOptions()), spills, tensors);
}

/// The arguments of a run in the runtime's form. The names must outlive it.
class Request {
 public:
  Request(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& outputs) {
    for (const NamedTensor& input : inputs) {
      inputNames_.push_back(input.name.c_str());
      inputValues_.push_back(toValue(input.tensor));
    }
    for (const std::string& name : outputs) outputNames_.push_back(name.c_str());
  }

  std::vector<Ort::Value> runIn(OrtSession& session) const {
    return Ort::UnownedSession(&session).Run(Ort::RunOptions(nullptr), inputNames_.data(), inputValues_.data(),
                                             inputNames_.size(), outputNames_.data(), outputNames_.size());
  }

 private:
  std::vector<const char*> inputNames_;
  std::vector<Ort::Value> inputValues_;
  std::vector<const char*> outputNames_;
};

}  // namespace

/// The runtime puts a source file, a function's signature and a failed condition before the reason.
void throwRuntimeFailure(std::string message) {
  constexpr std::string_view kEnd = " was false. ";
  const size_t folder = message.find("/onnxruntime/");
  const size_t end = message.find(kEnd, folder);
  if (end != std::string::npos && end + kEnd.size() + 1 < message.size()) {
    const size_t start = message.rfind(' ', folder) + 1;  // 0 if the message starts with it
    message.erase(start, end + kEnd.size() - start);
  }
  message.erase(message.find_last_not_of(" \n") + 1);
  throw RuntimeFailure(printable(message));
}

Session Session::ofBytes(const std::string& encoded) {
  // These sessions share a bounded arena. If one could find it filled by another thread, results would vary by timing.
  static std::recursive_mutex arena;
  struct Turn {
    std::scoped_lock<std::recursive_mutex> lock{arena};
    std::shared_ptr<OrtSession> session;
  };
  const auto turn = std::make_shared<Turn>();
  turn->session = recentOrLoaded(encoded);
  return {{turn, turn->session.get()}, true};
}

Session Session::ofModel(std::span<const std::byte> encoded, RuntimeLevel level) {
  return {load(level, encoded.data(), encoded.size()), false};
}

Session Session::ofFile(const std::filesystem::path& path, RuntimeLevel level) {
  return {load(level, path.c_str()), false};
}

std::map<std::string, DataType> Session::inputTypes() const {
  const Ort::UnownedSession session(session_.get());
  std::map<std::string, DataType> types;
  size_t index = 0;
  for (const std::string& name : session.GetInputNames()) {
    const Ort::TypeInfo info = session.GetInputTypeInfo(index++);
    const bool isTensor = info.GetONNXType() == ONNX_TYPE_TENSOR;
    types[name] = isTensor ? fromRuntimeType(info.GetTensorTypeAndShapeInfo().GetElementType()) : DataType::Undefined;
  }
  return types;
}

bool Session::givesTensor(size_t index) const {
  return Ort::UnownedSession(session_.get()).GetOutputTypeInfo(index).GetONNXType() == ONNX_TYPE_TENSOR;
}

double Session::time(const std::vector<NamedTensor>& inputs) const {
  constexpr double kShortest = 0.002;  // of a measurement, since some systems count in milliseconds
  const std::vector<std::string> outputs = Ort::UnownedSession(session_.get()).GetOutputNames();
  const Request request(inputs, outputs);
  const std::clock_t start = std::clock();
  for (int runs = 1;; ++runs) {
    request.runIn(*session_);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    if (seconds >= kShortest) return seconds / runs;
  }
}

std::vector<std::vector<Tensor>> Session::run(const std::vector<NamedTensor>& inputs,
                                              const std::vector<std::string>& outputs) const {
  const std::vector<Ort::Value> values = Request(inputs, outputs).runIn(*session_);
  std::vector<std::vector<Tensor>> results(values.size());
  for (size_t i = 0; i < values.size(); ++i) collectTensors(values[i], spills_, results[i]);
  return results;
}

}  // namespace onnxslim
