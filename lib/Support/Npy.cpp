//===- Npy.cpp - The .npy format ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/ArrayFile.h"

#include "quantopt/Support/Files.h"
#include "quantopt/Support/StridedLoop.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace quantopt;

static constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

/// Returns numPy's code for a type without the byte order, such as "f4".
static std::string getTypeCode(ElementType type) {
  char kind = 'i';
  if (isFloat(type))
    kind = 'f';
  else if (isUnsigned(type))
    kind = 'u';
  else if (type == ElementType::Bool)
    kind = 'b';
  return kind + std::to_string(getByteWidth(type));
}

/// Returns the text after "'key':" in the header, which is a Python dictionary.
static StringRef findField(StringRef header, StringRef key) {
  return header.split(key).second.split(':').second.ltrim();
}

static Expected<ElementType> parseTypeCode(StringRef code) {
  for (ElementType type : kAllElementTypes)
    if (code == getTypeCode(type))
      return type;
  if (code.starts_with("O"))
    return makeError("holds pickled Python objects, which are never loaded; "
                     "save numeric arrays, one file for each shape");
  return makeError("has the unsupported dtype '{0}'; save a numeric array",
                   code);
}

static Expected<Shape> parseTuple(StringRef text) {
  if (!text.consume_front("(") || !text.contains(')'))
    return makeError("the .npy header has no shape");
  Shape shape;
  for (StringRef part : llvm::split(text.split(')').first, ',')) {
    part = part.trim().rtrim('L');
    if (!part.empty() &&
        (part.getAsInteger(10, shape.emplace_back()) || shape.back() < 0))
      return makeError("the .npy header has a malformed shape");
  }
  QO_TRY(checkShape(shape));
  return shape;
}

Error ArrayReader::readHeader() {
  // The prefix holds the magic, the version and the header's length, which
  // takes 2 bytes in version 1 and otherwise 4.
  char prefix[12];
  if (stream->getSize() >= sizeof(prefix))
    QO_TRY(stream->read(0, prefix));
  if (stream->getSize() < sizeof(prefix) ||
      !StringRef(prefix, sizeof(prefix)).starts_with(kMagic))
    return makeError("is not a NumPy array; write it with numpy.save or "
                     "numpy.savez");
  int version = static_cast<unsigned char>(prefix[6]);
  if (version < 1 || version > 3)
    return makeError("has the unknown .npy version {0}", version);
  uint64_t start = version == 1 ? 10 : 12;
  uint64_t length = version == 1 ? llvm::support::endian::read16le(prefix + 8)
                                 : llvm::support::endian::read32le(prefix + 8);
  dataOffset = start + length;
  constexpr uint64_t kMaxHeaderLength = 1 << 20;
  if (dataOffset > stream->getSize() || dataOffset < sizeof(prefix) ||
      length > kMaxHeaderLength)
    return makeError("the .npy header is damaged");
  std::string header(dataOffset - sizeof(prefix), ' ');
  QO_TRY(stream->read(sizeof(prefix), {header.data(), header.size()}));
  header.insert(0, prefix + start, sizeof(prefix) - start);

  StringRef code =
      findField(header, "descr").ltrim("'\"").take_until([](char c) {
        return c == '\'' || c == '"';
      });
  isByteSwapped = code.starts_with(">");
  QO_ASSIGN(desc.shape, parseTuple(findField(header, "shape")));
  if (Error error =
          parseTypeCode(code.ltrim("<>|=")).moveInto(desc.elementType)) {
    refusal = toString(std::move(error));
    return Error::success();
  }
  isColumnMajor = findField(header, "fortran_order").starts_with("True");
  if (desc.getByteSize() > stream->getSize() - dataOffset)
    return makeError("is truncated: shape {0} needs {1} bytes, but {2} remain",
                     formatShape(desc.shape), desc.getByteSize(),
                     stream->getSize() - dataOffset);
  return Error::success();
}

Expected<ArrayReader> ArrayReader::open(std::unique_ptr<Stream> stream,
                                        std::string name, std::string place) {
  ArrayReader reader;
  reader.stream = std::move(stream);
  reader.name = std::move(name);
  reader.place = std::move(place);
  QO_TRY(inContext(reader.place, reader.readHeader()));
  return reader;
}

Error ArrayReader::checkReadable() const {
  return refusal.empty() ? Error::success()
                         : makeError("{0}: {1}", place, refusal);
}

Expected<Tensor> ArrayReader::readElements(TensorDesc part,
                                           uint64_t byteOffset) {
  QO_TRY(checkReadable());
  QO_ASSIGN(Tensor tensor, inContext(place, Tensor::allocate(std::move(part))));
  llvm::MutableArrayRef<char> bytes = tensor.getBytes();
  QO_TRY(inContext(place, stream->read(dataOffset + byteOffset, bytes)));
  if (isByteSwapped)
    for (size_t i = 0, width = getByteWidth(desc.elementType); i < bytes.size();
         i += width)
      std::ranges::reverse(bytes.slice(i, width));
  if (desc.elementType == ElementType::Bool)
    for (char &byte : bytes)
      byte = byte ? 1 : 0;
  return tensor;
}

Expected<Tensor> ArrayReader::readAll() {
  if (!isColumnMajor)
    return readElements(desc, 0);
  if (!reordered) {
    QO_ASSIGN(
        Tensor raw,
        readElements({desc.elementType, Shape(llvm::reverse(desc.shape))}, 0));
    Shape strides = raw.getDesc().getStrides();
    std::ranges::reverse(strides);
    reordered = Tensor(desc);
    StridedCopy(desc.shape, desc.elementType, {strides}, {desc.getStrides()})
        .run(raw, reordered);
  }
  return reordered;
}

Expected<Tensor> ArrayReader::readRows(int64_t first, int64_t count) {
  TensorDesc part = desc;
  part.shape[0] = 1;
  uint64_t byteOffset = first * part.getByteSize();
  part.shape[0] = count;
  if (!isColumnMajor)
    return readElements(part, byteOffset);
  QO_ASSIGN(Tensor all, readAll());
  return Tensor::borrow(part, all.getData() + byteOffset).clone();
}

std::string quantopt::encodeNpyHeader(const TensorDesc &desc) {
  std::string header = "{'descr': '<" + getTypeCode(desc.elementType) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : desc.shape)
    header += std::to_string(extent) + ", ";
  header += "), }";
  // NumPy aligns the elements to 64 bytes and ends the header with a newline.
  constexpr size_t kPrefixSize = 10;
  header.resize(
      llvm::alignTo(kPrefixSize + header.size() + 1, 64) - kPrefixSize, ' ');
  header.back() = '\n';
  char versionAndLength[4] = {1, 0};
  llvm::support::endian::write16le(versionAndLength + 2, header.size());
  return kMagic.str() + std::string(versionAndLength, 4) + header;
}

Error quantopt::writeNpy(StringRef path, const Tensor &tensor) {
  Tensor plain = toNumPyForm(tensor);
  return writeFile(path, [&](llvm::raw_ostream &os) {
    os << encodeNpyHeader(plain.getDesc());
    os.write(plain.getData(), plain.getBytes().size());
    return Error::success();
  });
}
