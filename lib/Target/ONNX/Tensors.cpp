//===- Tensors.cpp - Between ONNX's tensors and ours ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"
#include "llvm/Support/LEB128.h"

#include "quantopt/Support/Files.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Target/ONNX/ONNX.h"

using namespace quantopt;
using namespace quantopt::onnx;

static constexpr std::pair<int, ElementType> kDataTypes[] = {
    {TensorProto::FLOAT16, ElementType::F16},
    {TensorProto::BFLOAT16, ElementType::BF16},
    {TensorProto::FLOAT, ElementType::F32},
    {TensorProto::DOUBLE, ElementType::F64},
    {TensorProto::INT8, ElementType::I8},
    {TensorProto::INT16, ElementType::I16},
    {TensorProto::INT32, ElementType::I32},
    {TensorProto::INT64, ElementType::I64},
    {TensorProto::UINT8, ElementType::U8},
    {TensorProto::UINT16, ElementType::U16},
    {TensorProto::UINT32, ElementType::U32},
    {TensorProto::UINT64, ElementType::U64},
    {TensorProto::BOOL, ElementType::Bool},
};

bool onnx::isForeignType(int64_t dataType) {
  // This bound leaves room for the types of later versions.
  constexpr int64_t kLastType = 63;
  return dataType > 0 && dataType <= kLastType &&
         !isFourBit(static_cast<int>(dataType)) &&
         !llvm::is_contained(llvm::make_first_range(kDataTypes), dataType);
}

Expected<ElementType> onnx::fromDataType(int64_t dataType) {
  for (auto [code, type] : kDataTypes)
    if (code == dataType)
      return type;
  auto code = static_cast<int>(dataType);
  std::string name = TensorProto::DataType_IsValid(code)
                         ? TensorProto::DataType_Name(code)
                         : std::to_string(dataType);
  if (isForeignType(dataType) || isFourBit(code))
    return unsupported("data type {0} is not supported", name);
  return makeError("data type {0} does not exist; export the model again",
                   name);
}

int onnx::toDataType(ElementType type) {
  return llvm::find_if(kDataTypes,
                       [&](auto entry) { return entry.second == type; })
      ->first;
}

/// Wraps `bytes`, which `owner` keeps alive.
static Expected<Tensor> adoptBytes(const TensorDesc &desc, StringRef bytes,
                                   const std::shared_ptr<void> &owner) {
  if (bytes.size() != desc.getByteSize())
    return makeError("shape {0} needs {1} bytes, but there are {2}",
                     formatShape(desc.shape), desc.getByteSize(), bytes.size());
  Tensor tensor(desc, {owner, const_cast<char *>(bytes.data())});
  if (desc.elementType == ElementType::Bool)
    return tensor.viewAs(desc.with(ElementType::U8))
        .convertTo(desc.elementType);
  if (!llvm::isAddrAligned(llvm::Align(getByteWidth(desc.elementType)),
                           bytes.data()))
    return tensor.clone();
  return tensor;
}

/// Whether a symbolic link leads from `file` out of the model's folder. A
/// download cache makes links of both files, so the folder of the model's link
/// target is allowed too.
static bool leavesFolder(StringRef file, StringRef modelPath) {
  return llvm::none_of(
      std::array{modelPath.str(), findPlace(modelPath)}, [&](StringRef model) {
        std::string folder = findPlace(resolveBeside(model, "."));
        return findPlace(file).starts_with(StringRef(folder).rtrim('/').str() +
                                           "/");
      });
}

static constexpr uint64_t kUnknownLength = UINT64_MAX;

/// Maps the external data of `proto`. `length` applies unless `proto` states
/// its own.
static Expected<std::shared_ptr<llvm::MemoryBuffer>>
mapExternalData(const TensorProto &proto, uint64_t length,
                StringRef modelPath) {
  StringRef location;
  uint64_t offset = 0;

  for (const StringStringEntryProto &entry : proto.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location")
      location = value;
    else if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
             (entry.key() == "length" && value.getAsInteger(10, length)))
      return makeError("the {0} of the external data is malformed",
                       entry.key());
  }
  namespace path = llvm::sys::path;
  if (modelPath.empty())
    return makeError(
        "external data '{0}' needs the model's folder; pass the model's path",
        location);
  if (location.empty() || location.contains('\0') ||
      path::is_absolute(location) ||
      std::find(path::begin(location), path::end(location), "..") !=
          path::end(location))
    return makeError("external data '{0}' must lie in the model's folder",
                     location);

  std::string file = resolveBeside(modelPath, location);
  // The data of a model that was written through a link lies beside its target.
  if (std::string moved = resolveBeside(findPlace(modelPath), location);
      !llvm::sys::fs::exists(file) && llvm::sys::fs::exists(moved))
    file = moved;
  uint64_t size = 0;
  if (std::error_code error = llvm::sys::fs::file_size(file, size))
    return makeError("cannot read external data '{0}': {1}; keep it beside the "
                     "model",
                     file, error.message());
  if (leavesFolder(file, modelPath))
    return makeError(
        "external data '{0}' must lie in the model's folder, but a "
        "link leads out of it; copy the file there",
        location);
  QO_TRY(claimFile(file, "the model's weights"));
  if (length == kUnknownLength)
    length = size - std::min(offset, size);
  if (offset > size || length > size - offset)
    return makeError("external data '{0}' is truncated", file);
  auto buffer = llvm::MemoryBuffer::getFileSlice(file, length, offset);
  if (!buffer)
    return makeError("cannot read external data '{0}': {1}", file,
                     buffer.getError().message());
  if (!getCurrentJob().mapsWeights)
    return llvm::MemoryBuffer::getMemBufferCopy((*buffer)->getBuffer());
  std::shared_ptr<llvm::MemoryBuffer> data = std::move(*buffer);
  if (data->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    noteMapping(data, {data->getBufferStart(), data->getBufferSize()});
  return data;
}

std::set<std::string> quantopt::listExternalData(StringRef bytes) {
  // Every "location" entry starts with these bytes, wherever its tensor stands.
  // Searching for them avoids parsing, which would copy the inline weights.
  constexpr StringRef kKey = "\x0a\x08location\x12";
  std::set<std::string> files;
  for (size_t at = bytes.find(kKey); at != StringRef::npos;
       at = bytes.find(kKey, at)) {
    at += kKey.size();
    unsigned width = 0;
    uint64_t length = llvm::decodeULEB128(bytes.bytes_begin() + at, &width,
                                          bytes.bytes_end());
    llvm::SmallString<128> file = bytes.substr(at + width, length);
    llvm::sys::path::remove_dots(file);
    files.insert(file.str().str());
  }
  return files;
}

Error onnx::loadExternalData(TensorProto &proto, StringRef modelPath) {
  if (proto.data_location() != TensorProto::EXTERNAL)
    return Error::success();
  QO_ASSIGN(auto data, mapExternalData(proto, kUnknownLength, modelPath));
  proto.set_raw_data(data->getBuffer().str());
  proto.clear_external_data();
  proto.clear_data_location();
  return Error::success();
}

template <typename T>
static Expected<Tensor>
copyField(const google::protobuf::RepeatedField<T> &field,
          const TensorDesc &desc) {
  if (field.size() != desc.getNumElements())
    return makeError("shape {0} needs {1} elements, but there are {2}",
                     formatShape(desc.shape), desc.getNumElements(),
                     field.size());
  Tensor wide =
      Tensor::copyOf<T>(desc.shape, {field.data(), size_t(field.size())});
  // Half floats are stored as their bits.
  if (isHalf(desc.elementType))
    return wide.convertTo(ElementType::U16).viewAs(desc);
  return wide.convertTo(desc.elementType);
}

static Expected<Tensor> takeElements(TensorProto &proto, const TensorDesc &desc,
                                     StringRef modelPath) {
  if (proto.data_location() == TensorProto::EXTERNAL) {
    QO_ASSIGN(auto data, mapExternalData(proto, desc.getByteSize(), modelPath));
    return adoptBytes(desc, data->getBuffer(), data);
  }
  if (proto.has_raw_data()) {
    std::shared_ptr<std::string> owner(proto.release_raw_data());
    return adoptBytes(desc, *owner, owner);
  }
  switch (desc.elementType) {
  case ElementType::F32:
    return copyField(proto.float_data(), desc);
  case ElementType::F64:
    return copyField(proto.double_data(), desc);
  case ElementType::I64:
    return copyField(proto.int64_data(), desc);
  case ElementType::U32:
  case ElementType::U64:
    return copyField(proto.uint64_data(), desc);
  default:
    return copyField(proto.int32_data(), desc);
  }
}

Expected<Tensor> onnx::takeTensor(TensorProto &proto, StringRef modelPath) {
  TensorDesc desc{.shape = Shape(proto.dims().begin(), proto.dims().end())};
  if (!isStatic(desc.shape))
    return makeError("has a negative extent");
  QO_ASSIGN(desc.elementType, isFourBit(proto.data_type())
                                  ? ElementType::U8
                                  : fromDataType(proto.data_type()));
  QO_TRY(checkLimits(desc));
  if (!isFourBit(proto.data_type()))
    return takeElements(proto, desc, modelPath);

  TensorDesc pairs{ElementType::U8, {(desc.getNumElements() + 1) / 2}};
  QO_ASSIGN(Tensor packed, takeElements(proto, pairs, modelPath));
  bool isSigned = proto.data_type() == kInt4;
  Tensor tensor(desc.with(isSigned ? ElementType::I8 : ElementType::U8));
  for (auto [index, byte] : llvm::enumerate(tensor.getBytes())) {
    int nibble = packed.getData<uint8_t>()[index / 2] >> (index % 2 * 4) & 15;
    byte = static_cast<char>(isSigned && nibble > 7 ? nibble - 16 : nibble);
  }
  return tensor;
}

Expected<NamedTensor> quantopt::readOnnxTensor(StringRef path) {
  QO_ASSIGN(auto file, readFile(path));
  TensorProto proto;
  if (!proto.ParseFromString(file->getBuffer().str()))
    return makeError("{0}: is not an ONNX tensor, or is truncated", path);
  QO_ASSIGN(Tensor tensor, inContext(path, takeTensor(proto, path)));
  return NamedTensor{proto.name(), tensor};
}

Tensor onnx::describeTensor(const Tensor &tensor, bool asFourBit,
                            TensorProto &proto) {
  proto.mutable_dims()->Add(tensor.getShape().begin(), tensor.getShape().end());
  ArrayRef<char> bytes = tensor.getBytes();
  if (!asFourBit) {
    proto.set_data_type(toDataType(tensor.getElementType()));
    return tensor;
  }
  proto.set_data_type(isUnsigned(tensor.getElementType()) ? kUInt4 : kInt4);
  std::vector<uint8_t> packed((bytes.size() + 1) / 2);
  for (auto [index, byte] : llvm::enumerate(bytes))
    packed[index / 2] |= (byte & 15) << (index % 2 * 4);
  return Tensor::vectorOf<uint8_t>(packed);
}

void onnx::storeTensor(const Tensor &tensor, bool asFourBit,
                       TensorProto &proto) {
  Tensor bytes = describeTensor(tensor, asFourBit, proto);
  proto.set_raw_data(bytes.getData(), bytes.getBytes().size());
}
