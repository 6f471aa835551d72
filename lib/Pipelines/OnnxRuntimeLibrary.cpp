//===- OnnxRuntimeLibrary.cpp - Calls ONNX Runtime's C API ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The runtime's wheel comes without headers. Its C API is a table of functions
// that only ever grows at its end, so this file names the few that it calls by
// their positions. All of them were in the table's first version.

#include "RuntimeLibraries.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/DynamicLibrary.h"
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>

using namespace quantopt;

namespace {

/// A handle points to any of the runtime's objects. A null status means
/// success.
using Handle = struct Opaque *;

template <size_t Position, typename Signature>
struct Slot {};

constexpr uint32_t kApiVersion = 1;
constexpr Slot<2, const char *(Handle)> kGetErrorMessage;
constexpr Slot<3, Handle(int, const char *, Handle *)> kCreateEnv;
constexpr Slot<7, Handle(Handle, const char *, Handle, Handle *)>
    kCreateSession;
constexpr Slot<8, Handle(Handle, const void *, size_t, Handle, Handle *)>
    kCreateSessionFromArray;
constexpr Slot<9, Handle(Handle, Handle, char *const *, const Handle *, size_t,
                         char *const *, size_t, Handle *)>
    kRun;
constexpr Slot<10, Handle(Handle *)> kCreateSessionOptions;
constexpr Slot<22, Handle(Handle, int)> kSetSessionLogSeverityLevel;
constexpr Slot<23, Handle(Handle, int)> kSetSessionGraphOptimizationLevel;
constexpr Slot<24, Handle(Handle, int)> kSetIntraOpNumThreads;
constexpr Slot<30, Handle(Handle, size_t *)> kSessionGetInputCount;
constexpr Slot<31, Handle(Handle, size_t *)> kSessionGetOutputCount;
constexpr Slot<36, Handle(Handle, size_t, Handle, char **)>
    kSessionGetInputName;
constexpr Slot<37, Handle(Handle, size_t, Handle, char **)>
    kSessionGetOutputName;
constexpr Slot<49, Handle(Handle, void *, size_t, const int64_t *, size_t, int,
                          Handle *)>
    kCreateTensorWithDataAsOrtValue;
constexpr Slot<50, Handle(Handle, int *)> kIsTensor;
constexpr Slot<51, Handle(Handle, void **)> kGetTensorMutableData;
constexpr Slot<60, Handle(Handle, int *)> kGetTensorElementType;
constexpr Slot<61, Handle(Handle, size_t *)> kGetDimensionsCount;
constexpr Slot<62, Handle(Handle, int64_t *, size_t)> kGetDimensions;
constexpr Slot<65, Handle(Handle, Handle *)> kGetTensorTypeAndShape;
constexpr Slot<69, Handle(int, int, Handle *)> kCreateCpuMemoryInfo;
constexpr Slot<76, Handle(Handle, void *)> kAllocatorFree;
constexpr Slot<78, Handle(Handle *)> kGetAllocatorWithDefaultOptions;
constexpr Slot<92, void(Handle)> kReleaseEnv;
constexpr Slot<93, void(Handle)> kReleaseStatus;
constexpr Slot<94, void(Handle)> kReleaseMemoryInfo;
constexpr Slot<95, void(Handle)> kReleaseSession;
constexpr Slot<96, void(Handle)> kReleaseValue;
constexpr Slot<99, void(Handle)> kReleaseTensorTypeAndShapeInfo;
constexpr Slot<100, void(Handle)> kReleaseSessionOptions;

/// At a lower level, the runtime would print each error that it also returns.
constexpr int kLogOnlyFatal = 4;

/// `OrtGetApiBase` returns a pointer to this.
struct ApiBase {
  void *const *(*getApi)(uint32_t version);
  const char *(*getVersionString)();
};

using Owned = std::unique_ptr<Opaque, void (*)(Handle)>;

struct Api {
  template <size_t Position, typename Signature>
  Signature *operator[](Slot<Position, Signature>) const {
    return reinterpret_cast<Signature *>(table[Position]);
  }

  /// Calls a function that returns a status.
  template <typename Function, typename... Args>
  Error call(Function function, Args... args) const {
    Owned status((*this)[function](args...), (*this)[kReleaseStatus]);
    if (!status)
      return Error::success();
    return llvm::createStringError(
        StringRef((*this)[kGetErrorMessage](status.get())).trim());
  }

  /// Calls a function that hands out a new object in its last argument.
  template <typename Function, typename Release, typename... Args>
  Expected<Owned> make(Function function, Release release, Args... args) const {
    Handle made = nullptr;
    QO_TRY(call(function, args..., &made));
    return Owned(made, (*this)[release]);
  }

  void *const *table;
};

class LibrarySession {
public:
  static Expected<RuntimeSession> open(Api api, const RuntimeFile &file);

private:
  LibrarySession(Api api, Owned environment, Owned memory, Owned session)
      : api(api), environment(std::move(environment)),
        memory(std::move(memory)), session(std::move(session)) {}

  template <typename Count, typename Name>
  Expected<std::vector<std::string>> readNames(Count count, Name name) const;
  Expected<Tensor> copyOut(Handle value, StringRef name) const;
  /// Returns the seconds that the run took, and fills `results` if it is not
  /// null.
  Expected<double> run(const Sample &sample, std::vector<Tensor> *results);

  Api api;
  /// The session is declared last, since it must be released first.
  Owned environment, memory, session;
  std::vector<std::string> inputNames, outputNames;
};

} // namespace

/// Pairs each element type with its number in ONNX.
static constexpr std::pair<int, ElementType> kTypes[] = {
    {1, ElementType::F32},  {2, ElementType::U8},   {3, ElementType::I8},
    {4, ElementType::U16},  {5, ElementType::I16},  {6, ElementType::I32},
    {7, ElementType::I64},  {9, ElementType::Bool}, {10, ElementType::F16},
    {11, ElementType::F64}, {12, ElementType::U32}, {13, ElementType::U64},
    {16, ElementType::BF16}};
static_assert(std::size(kTypes) == std::size(kAllElementTypes));

template <typename Count, typename Name>
Expected<std::vector<std::string>> LibrarySession::readNames(Count count,
                                                             Name name) const {
  Handle allocator = nullptr;
  size_t size = 0;
  QO_TRY(api.call(kGetAllocatorWithDefaultOptions, &allocator));
  QO_TRY(api.call(count, session.get(), &size));
  std::vector<std::string> names;
  for (size_t index = 0; index < size; ++index) {
    char *text = nullptr;
    QO_TRY(api.call(name, session.get(), index, allocator, &text));
    names.emplace_back(text);
    QO_TRY(api.call(kAllocatorFree, allocator, text));
  }
  return names;
}

Expected<Tensor> LibrarySession::copyOut(Handle value, StringRef name) const {
  int isTensor = 0;
  if (value)
    QO_TRY(api.call(kIsTensor, value, &isTensor));
  if (!isTensor)
    return makeError("output '{0}' is no tensor", name);
  QO_ASSIGN(Owned info, api.make(kGetTensorTypeAndShape,
                                 kReleaseTensorTypeAndShapeInfo, value));
  int code = 0;
  size_t rank = 0;
  QO_TRY(api.call(kGetTensorElementType, info.get(), &code));
  const auto *type =
      std::ranges::find(kTypes, code, &std::pair<int, ElementType>::first);
  if (type == std::end(kTypes))
    return makeError("output '{0}' holds no plain numbers", name);
  QO_TRY(api.call(kGetDimensionsCount, info.get(), &rank));
  Shape shape(rank);
  QO_TRY(api.call(kGetDimensions, info.get(), shape.data(), rank));
  QO_ASSIGN(Tensor tensor, Tensor::allocate({type->second, shape}));
  void *data = nullptr;
  QO_TRY(api.call(kGetTensorMutableData, value, &data));
  if (tensor.getNumElements() > 0)
    std::memcpy(tensor.getData(), data, tensor.getBytes().size());
  return tensor;
}

Expected<double> LibrarySession::run(const Sample &sample,
                                     std::vector<Tensor> *results) {
  if (sample.size() != inputNames.size())
    return makeError("it takes {0} inputs, but a sample has {1}",
                     inputNames.size(), sample.size());
  // The runtime borrows the elements of these tensors, which must outlive the
  // run.
  std::vector<Tensor> plain;
  std::vector<Handle> inputs, outputs(outputNames.size());
  llvm::scope_exit release([&] {
    for (Handle value : llvm::concat<Handle>(inputs, outputs))
      if (value)
        api[kReleaseValue](value);
  });
  for (const Tensor &given : sample) {
    const Tensor &tensor =
        plain.emplace_back(given.convertTo(Layout::RowMajor));
    const auto *type = std::ranges::find(kTypes, tensor.getElementType(),
                                         &std::pair<int, ElementType>::second);
    QO_TRY(api.call(kCreateTensorWithDataAsOrtValue, memory.get(),
                    tensor.getData(), tensor.getBytes().size(),
                    tensor.getShape().data(), tensor.getRank(), type->first,
                    &inputs.emplace_back()));
  }
  auto getText = [](std::string &name) { return name.data(); };
  auto fed = llvm::map_to_vector(inputNames, getText);
  auto fetched = llvm::map_to_vector(outputNames, getText);

  auto start = std::chrono::steady_clock::now();
  QO_TRY(api.call(kRun, session.get(), nullptr, fed.data(), inputs.data(),
                  fed.size(), fetched.data(), fetched.size(), outputs.data()));
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (!results)
    return time.count();
  for (auto [value, name] : llvm::zip_equal(outputs, outputNames)) {
    QO_ASSIGN(results->emplace_back(), copyOut(value, name));
  }
  return time.count();
}

static Expected<Owned> createSession(Api api, Handle environment,
                                     const RuntimeFile &file) {
  QO_ASSIGN(Owned options,
            api.make(kCreateSessionOptions, kReleaseSessionOptions));
  QO_TRY(api.call(kSetSessionLogSeverityLevel, options.get(), kLogOnlyFatal));
  QO_TRY(api.call(kSetIntraOpNumThreads, options.get(), 1));
  if (!file.isOptimized)
    QO_TRY(api.call(kSetSessionGraphOptimizationLevel, options.get(), 0));
  if (file.path.empty())
    return api.make(kCreateSessionFromArray, kReleaseSession, environment,
                    file.bytes.data(), file.bytes.size(), options.get());
  return api.make(kCreateSession, kReleaseSession, environment,
                  file.path.str().c_str(), options.get());
}

Expected<RuntimeSession> LibrarySession::open(Api api,
                                              const RuntimeFile &file) {
  // The runtime keeps one environment for the process, and counts its users.
  QO_ASSIGN(Owned environment,
            api.make(kCreateEnv, kReleaseEnv, kLogOnlyFatal, "quant-opt"));
  QO_ASSIGN(Owned memory, api.make(kCreateCpuMemoryInfo, kReleaseMemoryInfo,
                                   /*allocator=*/0, /*memoryType=*/0));
  QO_ASSIGN(Owned session, createSession(api, environment.get(), file));
  std::shared_ptr<LibrarySession> self(new LibrarySession(
      api, std::move(environment), std::move(memory), std::move(session)));
  QO_ASSIGN(self->inputNames,
            self->readNames(kSessionGetInputCount, kSessionGetInputName));
  QO_ASSIGN(self->outputNames,
            self->readNames(kSessionGetOutputCount, kSessionGetOutputName));
  return RuntimeSession{
      .run = [self](const Sample &sample) -> Expected<std::vector<Tensor>> {
        std::vector<Tensor> results;
        QO_TRY(self->run(sample, &results).takeError());
        return results;
      },
      .time =
          [self](const Sample &sample) { return self->run(sample, nullptr); }};
}

Expected<InstalledRuntime> quantopt::loadOnnxRuntime(const std::string &path) {
  // Newer releases would otherwise tell their maker of each model they load.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/0);
  std::string fault;
  auto library =
      llvm::sys::DynamicLibrary::getPermanentLibrary(path.c_str(), &fault);
  if (!library.isValid())
    return makeError("the library cannot be loaded ({0})", fault);
  auto *getBase = reinterpret_cast<const ApiBase *(*)()>(
      library.getAddressOfSymbol("OrtGetApiBase"));
  const ApiBase *base = getBase ? getBase() : nullptr;
  Api api{base ? base->getApi(kApiVersion) : nullptr};
  if (!api.table)
    return makeError("'{0}' is not ONNX Runtime's library", path);
  return InstalledRuntime{"onnxruntime", "ONNX Runtime",
                          base->getVersionString(),
                          std::bind_front(LibrarySession::open, api)};
}
