#include "runtime/runtime.hpp"

#include <onnxruntime_c_api.h>

#include <array>
#include <mutex>

#include "platform/process.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// The runtime's official builds report their use over the network, and start on that before any call can stop them.
/// Only before `main` is it safe to change the environment, since no other thread reads it yet.
[[gnu::constructor]] void turnOffTelemetry() { setEnvironmentVariable("ORT_DISABLE_TELEMETRY", "1"); }

const OrtApi& api() {
  static const OrtApi* const kApi = [] {
    void* entry = withContext("cannot load ONNX Runtime", [] { return loadSymbol("onnxruntime", "OrtGetApiBase"); });
    const OrtApi* loaded = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION);
    if (loaded == nullptr) throw Error("cannot load ONNX Runtime: the library is older than this build needs");
    return loaded;
  }();
  return *kApi;
}

/// The runtime puts a source file, a function's signature and a failed condition before the reason.
std::string withoutSourcePosition(std::string message) {
  constexpr std::string_view kEnd = " was false. ";
  const size_t folder = message.find("/onnxruntime/");
  const size_t end = message.find(kEnd, folder);
  if (end != std::string::npos && end + kEnd.size() + 1 < message.size()) {
    const size_t start = message.rfind(' ', folder) + 1;  // 0 if the message starts with it
    message.erase(start, end + kEnd.size() - start);
  }
  message.erase(message.find_last_not_of(" \n") + 1);
  return message;
}

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api().ReleaseStatus);
  throw RuntimeFailure(printable(withoutSourcePosition(api().GetErrorMessage(status))));
}

/// Calls a function of the C API that hands back an object through its last argument.
template <typename T, typename Create, typename... Arguments>
Owned<T> make(void (*release)(T*), Create create, Arguments... arguments) {
  T* object = nullptr;
  check(create(arguments..., &object));
  return {object, release};
}

/// Never released: it must outlive every session, also while the process exits.
OrtEnv* environment() {
  static OrtEnv* const kEnvironment = [] {
    auto created = make(api().ReleaseEnv, api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "onnxslim");
    check(api().DisableTelemetryEvents(created.get()));
    constexpr std::array kKeys{"max_mem", "arena_extend_strategy"};
    constexpr std::array<size_t, 2> kValues{size_t{256} << 20U, 1};  // 1: grow by what is asked, not by doubling
    const auto arena = make(api().ReleaseArenaCfg, api().CreateArenaCfgV2, kKeys.data(), kValues.data(), kKeys.size());
    const auto memory = make(api().ReleaseMemoryInfo, api().CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault);
    check(api().CreateAndRegisterAllocator(created.get(), memory.get(), arena.get()));
    return created.release();
  }();
  return kEnvironment;
}

Owned<OrtSessionOptions> plainOptions() {
  auto options = make(api().ReleaseSessionOptions, api().CreateSessionOptions);
  check(api().SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
  check(api().SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
  // Planning one takes time that is quadratic in the nodes, and pays only over many runs.
  check(api().DisableMemPattern(options.get()));
  return options;
}

Owned<OrtSessionOptions> wholeModelOptions(RuntimeLevel level) {
  auto options = plainOptions();
  if (level == RuntimeLevel::Default) check(api().SetSessionGraphOptimizationLevel(options.get(), ORT_ENABLE_ALL));
  check(api().AddSessionConfigEntry(options.get(), "session.intra_op.allow_spinning", "0"));
  return options;
}

std::shared_ptr<OrtSession> loadSmall(const std::string& encoded) {
  OrtEnv* shared = environment();
  const auto options = plainOptions();
  check(api().SetIntraOpNumThreads(options.get(), 1));
  check(api().AddSessionConfigEntry(options.get(), "session.use_env_allocators", "1"));
  return make(api().ReleaseSession, api().CreateSessionFromArray, shared, encoded.data(), encoded.size(),
              options.get());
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

OrtAllocator* allocator() {
  OrtAllocator* shared = nullptr;
  check(api().GetAllocatorWithDefaultOptions(&shared));
  return shared;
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

std::span<std::byte> bytesIn(OrtValue* value, uint64_t size) {
  void* data = nullptr;
  check(api().GetTensorMutableData(value, &data));
  return {static_cast<std::byte*>(data), size};
}

Owned<OrtValue> toValue(const Tensor& tensor) {
  auto value = make(api().ReleaseValue, api().CreateTensorAsOrtValue, allocator(), tensor.dims().data(), tensor.rank(),
                    toRuntimeType(tensor.type()));
  if (tensor.type() != DataType::String) {
    tensor.source()->read(0, bytesIn(value.get(), tensor.byteSize()));
    return value;
  }
  size_t index = 0;
  for (const std::string& text : tensor.strings()) {
    char* buffer = nullptr;
    check(api().GetResizedStringTensorElementBuffer(value.get(), index++, text.size(), &buffer));
    text.copy(buffer, text.size());
  }
  return value;
}

Tensor toTensor(OrtValue* value, bool spills) {
  const auto info = make(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
  ONNXTensorElementDataType element{};
  size_t rank = 0;
  check(api().GetTensorElementType(info.get(), &element));
  check(api().GetDimensionsCount(info.get(), &rank));
  Ints dims(rank);
  check(api().GetDimensions(info.get(), dims.data(), rank));
  const auto type = fromRuntimeType(element);
  if (type == DataType::String) {
    std::vector<std::string> texts(static_cast<size_t>(elementCount(dims).value_or(0)));
    for (size_t i = 0; i < texts.size(); ++i) {
      size_t length = 0;
      check(api().GetStringTensorElementLength(value, i, &length));
      texts[i].resize(length);
      check(api().GetStringTensorElement(value, length, i, texts[i].data()));
    }
    return Tensor::ofStrings(dims, texts);
  }
  const auto size = storageBytes(type, dims);
  if (!size) throw RuntimeFailure("a result has an unknown element type");
  const std::span<const std::byte> bytes = bytesIn(value, *size);
  if (!spills) return {type, dims, ownBytes({bytes.begin(), bytes.end()})};
  Spill spill(*size);
  spill.write(0, bytes);
  return {type, dims, std::move(spill).finish()};
}

/// Nested sequences and maps are flattened, and an empty optional gives nothing.
void collectTensors(OrtValue* value, bool spills, std::vector<Tensor>& tensors) {
  int present = 0;
  if (value != nullptr) check(api().HasValue(value, &present));
  if (present == 0) return;
  int isTensor = 0;
  check(api().IsTensor(value, &isTensor));
  if (isTensor != 0) return tensors.push_back(toTensor(value, spills));
  size_t count = 0;
  check(api().GetValueCount(value, &count));
  for (size_t i = 0; i < count; ++i) {
    const auto item = make(api().ReleaseValue, api().GetValue, value, static_cast<int>(i), allocator());
    collectTensors(item.get(), spills, tensors);
  }
}

}  // namespace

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
  OrtEnv* shared = environment();
  OrtSession* session = nullptr;
  check(api().CreateSessionFromArray(shared, encoded.data(), encoded.size(), wholeModelOptions(level).get(), &session));
  return {{session, api().ReleaseSession}, false};
}

Session Session::ofFile(const std::filesystem::path& path, RuntimeLevel level) {
  OrtEnv* shared = environment();
  OrtSession* session = nullptr;
  check(api().CreateSession(shared, path.c_str(), wholeModelOptions(level).get(), &session));
  return {{session, api().ReleaseSession}, false};
}

std::vector<std::string> Session::inputNames() const {
  size_t count = 0;
  check(api().SessionGetInputCount(session_.get(), &count));
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    char* name = nullptr;
    check(api().SessionGetInputName(session_.get(), i, allocator(), &name));
    names.emplace_back(name);
    check(api().AllocatorFree(allocator(), name));
  }
  return names;
}

std::map<std::string, DataType> Session::inputTypes() const {
  const std::vector<std::string> names = inputNames();
  std::map<std::string, DataType> types;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto info = make(api().ReleaseTypeInfo, api().SessionGetInputTypeInfo, session_.get(), i);
    const OrtTensorTypeAndShapeInfo* tensor = nullptr;
    check(api().CastTypeInfoToTensorInfo(info.get(), &tensor));
    if (tensor == nullptr) continue;
    ONNXTensorElementDataType element{};
    check(api().GetTensorElementType(tensor, &element));
    types[names[i]] = fromRuntimeType(element);
  }
  return types;
}

bool Session::givesTensor(size_t index) const {
  const auto info = make(api().ReleaseTypeInfo, api().SessionGetOutputTypeInfo, session_.get(), index);
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  check(api().GetOnnxTypeFromTypeInfo(info.get(), &kind));
  return kind == ONNX_TYPE_TENSOR;
}

std::vector<std::vector<Tensor>> Session::run(const std::vector<NamedTensor>& inputs,
                                              const std::vector<std::string>& outputs) const {
  std::vector<Owned<OrtValue>> owned;
  std::vector<const char*> inputNames;
  std::vector<const OrtValue*> inputValues;
  for (const NamedTensor& input : inputs) {
    inputNames.push_back(input.name.c_str());
    inputValues.push_back(owned.emplace_back(toValue(input.tensor)).get());
  }
  std::vector<const char*> outputNames;
  outputNames.reserve(outputs.size());
  for (const std::string& name : outputs) outputNames.push_back(name.c_str());
  std::vector<OrtValue*> values(outputs.size());
  OrtStatus* status = api().Run(session_.get(), nullptr, inputNames.data(), inputValues.data(), inputs.size(),
                                outputNames.data(), outputs.size(), values.data());
  for (OrtValue* value : values) owned.emplace_back(value, api().ReleaseValue);
  check(status);
  std::vector<std::vector<Tensor>> results(values.size());
  for (size_t i = 0; i < values.size(); ++i) collectTensors(values[i], spills_, results[i]);
  return results;
}

}  // namespace onnxslim
