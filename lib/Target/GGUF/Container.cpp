//===- Container.cpp - The metadata and the tensors of a GGUF file --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Container.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

using namespace quantopt;
using namespace quantopt::gguf;

static constexpr StringRef kMagic = "GGUF";
static constexpr uint32_t kVersion = 3;
static constexpr uint32_t kUInt32 = 4, kText = 8, kArray = 9;

namespace {

/// Gives the codes that GGUF has for one type of tensor.
struct TensorType {
  uint32_t code, fileType;
  BlockType blocks;
  ElementType elements = ElementType::U8;
};

/// Reads little-endian values. Past the end it returns zeros and empty text.
class Reader {
public:
  explicit Reader(StringRef bytes) : data(bytes, /*IsLittleEndian=*/true, 8) {}
  Reader(const Reader &) = delete;
  ~Reader() { consumeError(cursor.takeError()); }

  bool isGood() { return bool(cursor); }
  uint64_t tell() const { return cursor.tell(); }
  uint32_t read32() { return data.getU32(cursor); }
  uint64_t read64() { return data.getU64(cursor); }
  StringRef readBytes(uint64_t count) { return data.getBytes(cursor, count); }
  StringRef readText() { return readBytes(read64()); }

private:
  llvm::DataExtractor data;
  llvm::DataExtractor::Cursor cursor{0};
};

} // namespace

static constexpr TensorType kTensorTypes[] = {
    {0, 0, BlockType::None, ElementType::F32},
    {1, 1, BlockType::None, ElementType::F16},
    {30, 32, BlockType::None, ElementType::BF16},
    {2, 2, BlockType::Q40},
    {3, 3, BlockType::Q41},
    {6, 8, BlockType::Q50},
    {7, 9, BlockType::Q51},
    {8, 7, BlockType::Q80},
    {10, 10, BlockType::Q2K},
    {11, 12, BlockType::Q3K},
    {12, 15, BlockType::Q4K},
    {13, 17, BlockType::Q5K},
    {14, 18, BlockType::Q6K},
    {20, 25, BlockType::IQ4NL},
    {23, 30, BlockType::IQ4XS}};

static const TensorType &findType(BlockType blocks, ElementType elements) {
  return *llvm::find_if(kTensorTypes, [&](const TensorType &type) {
    return type.blocks == blocks && type.elements == elements;
  });
}

uint32_t gguf::getFileType(BlockType type) {
  return findType(type, ElementType::U8).fileType;
}

static std::string nameUnreadType(uint32_t code) {
  static const std::map<uint32_t, StringRef> kNames{
      {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},
      {21, "IQ3_S"},   {22, "IQ2_S"},  {29, "IQ1_M"},   {34, "TQ1_0"},
      {35, "TQ2_0"},   {39, "MXFP4"},  {40, "NVFP4"}};
  auto found = kNames.find(code);
  return found == kNames.end() ? std::to_string(code) : found->second.str();
}

/// Returns the element type of a value that is a number or a flag.
static std::optional<ElementType> getNumberType(uint32_t type) {
  using enum ElementType;
  static constexpr std::optional<ElementType> kTypes[] = {
      U8, I8, U16, I16, U32, I32, F32, U8, {}, {}, U64, I64, F64};
  return type < std::size(kTypes) ? kTypes[type] : std::nullopt;
}

static std::vector<double> toNumbers(uint32_t type, StringRef bytes) {
  std::optional<ElementType> element = getNumberType(type);
  if (!element)
    return {};
  Tensor numbers(
      {*element,
       {static_cast<int64_t>(bytes.size() / getByteWidth(*element))}});
  llvm::copy(bytes, numbers.getData());
  return numbers.toVector<double>();
}

Field Field::ofInteger(StringRef key, uint32_t value) {
  std::string bytes(sizeof(value), 0);
  llvm::support::endian::write32le(bytes.data(), value);
  return {key.str(), kUInt32, bytes};
}

std::optional<double> Field::getNumber() const {
  std::vector<double> numbers = toNumbers(type, bytes);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::optional<StringRef> Field::getText() const {
  return type == kText ? std::optional(Reader(bytes).readText()) : std::nullopt;
}

std::vector<double> Field::getNumbers() const {
  if (type != kArray)
    return {};
  return toNumbers(Reader(bytes).read32(), StringRef(bytes).drop_front(4 + 8));
}

std::vector<StringRef> Field::getTexts() const {
  Reader reader(bytes);
  if (type != kArray || reader.read32() != kText)
    return {};
  std::vector<StringRef> texts(reader.read64());
  for (StringRef &text : texts)
    text = reader.readText();
  return texts;
}

static Error skipValue(Reader &reader, uint32_t type) {
  uint64_t count = 1;
  if (type == kArray) {
    type = reader.read32();
    count = reader.read64();
  }
  if (std::optional<ElementType> element = getNumberType(type))
    reader.readBytes(
        llvm::SaturatingMultiply<uint64_t>(count, getByteWidth(*element)));
  else if (type != kText)
    return makeError("has a value of the unknown type {0}", type);
  for (; type == kText && count > 0 && reader.isGood(); --count)
    reader.readText();
  return Error::success();
}

static Error refuseCutOff() {
  return makeError("the file is cut off or damaged; download it again");
}

const Field *Container::findField(StringRef key) const {
  auto found = std::ranges::find(fields, key, &Field::key);
  return found == fields.end() ? nullptr : &*found;
}

const StoredTensor *Container::findTensor(StringRef name) const {
  auto found = tensorOf.find(name);
  return found == tensorOf.end() ? nullptr : &tensors[found->second];
}

void Container::setField(Field field) {
  auto found = std::ranges::find(fields, field.key, &Field::key);
  (found == fields.end() ? fields.emplace_back() : *found) = std::move(field);
}

Error Container::addTensor(StoredTensor tensor) {
  if (!tensorOf.try_emplace(tensor.name, tensors.size()).second)
    return makeError("there are two tensors named '{0}'", tensor.name);
  tensors.push_back(std::move(tensor));
  return Error::success();
}

Expected<uint64_t> Container::getAlignment() const {
  constexpr double kUsual = 32, kMost = 1 << 16;
  const Field *field = findField("general.alignment");
  double value = field ? field->getNumber().value_or(0) : kUsual;
  if (!(value >= 1 && value <= kMost) ||
      !llvm::isPowerOf2_64(static_cast<uint64_t>(value)))
    return makeError("'general.alignment' must be a power of two up to 65536");
  return static_cast<uint64_t>(value);
}

/// Reads the entry of one tensor, and returns how its piece is laid out.
static Expected<TensorDesc> readEntry(Reader &reader, StoredTensor &tensor) {
  constexpr uint32_t kMostAxes = 4;
  uint32_t rank = reader.read32();
  if (rank == 0 || rank > kMostAxes)
    return makeError("has {0} axes, but the format has 1 to 4", rank);
  for (; rank > 0; --rank) {
    uint64_t extent = reader.read64();
    if (extent == 0 || extent > INT32_MAX)
      return makeError("has an axis of {0} elements", extent);
    tensor.shape.insert(tensor.shape.begin(), static_cast<int64_t>(extent));
  }
  QO_TRY(checkShape(tensor.shape));
  uint32_t code = reader.read32();
  const auto *type = std::ranges::find(kTensorTypes, code, &TensorType::code);
  if (type == std::end(kTensorTypes))
    return makeError("has the type {0}, which quant-opt cannot read; use the "
                     "model's F16 or BF16 file",
                     nameUnreadType(code));
  tensor.type = type->blocks;
  if (tensor.type == BlockType::None)
    return TensorDesc{type->elements, tensor.shape};
  int64_t depth = tensor.shape.back();
  if (depth % BlockFormat::get(tensor.type).size != 0)
    return makeError("has rows of {0}, which the blocks of {1} do not divide",
                     depth, getName(tensor.type));
  return Encoding::getBlocks(tensor.type)
      .describeParts({getNumElements(tensor.shape) / depth, depth})
      .front();
}

Expected<Container> Container::parse(std::shared_ptr<llvm::MemoryBuffer> file) {
  StringRef bytes = file->getBuffer();
  Reader reader(bytes);
  if (reader.readBytes(kMagic.size()) != kMagic)
    return makeError(bytes.starts_with("version https://git-lfs")
                         ? "is a pointer of Git LFS; run 'git lfs pull'"
                         : "is no GGUF file; convert the model with "
                           "llama.cpp's convert_hf_to_gguf.py");
  if (uint32_t version = reader.read32(); version != 2 && version != kVersion)
    return makeError("is not of GGUF's version 2 or 3 in little-endian order; "
                     "convert the model again");
  uint64_t numTensors = reader.read64();
  Container container;
  llvm::StringSet<> keys;
  for (uint64_t count = reader.read64(); count > 0; --count) {
    StringRef key = reader.readText();
    uint32_t type = reader.read32();
    uint64_t start = reader.tell();
    QO_TRY(inContext("key '" + key + "'", skipValue(reader, type)));
    if (!reader.isGood() || !keys.insert(key).second)
      return refuseCutOff();
    container.fields.push_back(
        {key.str(), type, bytes.slice(start, reader.tell()).str()});
  }

  std::vector<std::pair<TensorDesc, uint64_t>> places;
  for (; numTensors > 0; --numTensors) {
    StoredTensor tensor{reader.readText().str()};
    Expected<TensorDesc> desc =
        inContext("tensor '" + tensor.name + "'", readEntry(reader, tensor));
    uint64_t offset = reader.read64();
    if (!reader.isGood()) {
      consumeError(desc.takeError());
      return refuseCutOff();
    }
    QO_TRY(desc.takeError());
    places.emplace_back(*desc, offset);
    QO_TRY(container.addTensor(std::move(tensor)));
  }
  QO_ASSIGN(uint64_t alignment, container.getAlignment());
  StringRef data = bytes.substr(llvm::alignTo(reader.tell(), alignment));
  // Tensors that overlap would make the model larger than its file.
  uint64_t unused = data.size();
  for (auto [tensor, place] : llvm::zip_equal(container.tensors, places)) {
    auto &[desc, offset] = place;
    uint64_t size = desc.getByteSize();
    if (size > unused || offset > data.size() - size ||
        !llvm::isAddrAligned(llvm::Align(getByteWidth(desc.elementType)),
                             data.data() + offset))
      return refuseCutOff();
    unused -= size;
    tensor.pieces.emplace_back(
        desc,
        std::shared_ptr<void>(file, const_cast<char *>(data.data() + offset)));
  }
  return container;
}

void Container::write(llvm::raw_ostream &os) const {
  llvm::Align alignment(cantFail(getAlignment()));
  std::string header = kMagic.str();
  llvm::raw_string_ostream stream(header);
  llvm::support::endian::Writer out(stream, llvm::endianness::little);
  auto writeText = [&](StringRef text) {
    out.write<uint64_t>(text.size());
    stream << text;
  };
  out.write(kVersion);
  out.write<uint64_t>(tensors.size());
  out.write<uint64_t>(fields.size());
  for (const Field &field : fields) {
    writeText(field.key);
    out.write(field.type);
    stream << field.bytes;
  }
  uint64_t offset = 0;
  for (const StoredTensor &tensor : tensors) {
    writeText(tensor.name);
    out.write<uint32_t>(tensor.shape.size());
    for (int64_t extent : llvm::reverse(tensor.shape))
      out.write<uint64_t>(extent);
    out.write(findType(tensor.type, tensor.pieces[0].getElementType()).code);
    out.write(offset);
    for (const Tensor &piece : tensor.pieces)
      offset += piece.getBytes().size();
    offset = llvm::alignTo(offset, alignment);
  }

  offset = 0;
  auto append = [&](ArrayRef<char> bytes) {
    os.write(bytes.data(), bytes.size());
    offset += bytes.size();
  };
  auto pad = [&] {
    append(std::vector<char>(llvm::offsetToAlignment(offset, alignment)));
  };
  append(ArrayRef(header.data(), header.size()));
  pad();
  for (const StoredTensor &tensor : tensors) {
    for (const Tensor &piece : tensor.pieces)
      append(piece.getBytes());
    pad();
  }
}
