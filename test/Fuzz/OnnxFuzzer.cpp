//===- OnnxFuzzer.cpp - Imports ONNX files --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Calibration/Bytes.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/Support/Endian.h"

using namespace quantopt;
using namespace quantopt::fuzz;

void fuzz::tryInput(StringRef bytes) {
  if (auto module = accept(importOnnx(bytes, "", getContext())))
    exercise(**module);
}

// Changing bytes would mostly break the framing, so this changes fields.

namespace {
/// A field of a protobuf message.
struct Field {
  enum WireType : uint8_t { Varint = 0, Bytes = 2, Fixed32 = 5 };

  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;

  uint64_t getType() const { return tag % 8; }
};
} // namespace

/// Returns the fields of a message, or none if `bytes` is malformed.
static std::vector<Field> parseFields(StringRef bytes) {
  std::vector<Field> fields;
  for (ByteReader reader(bytes); !reader.isAtEnd();) {
    Field &field = fields.emplace_back(reader.read());
    if (field.getType() == Field::Varint)
      field.number = reader.read();
    else
      field.bytes = field.getType() == Field::Bytes ? reader.readString()
                                                    : reader.readBytes(4);
    if (!reader.require(field.tag >= 8 &&
                        llvm::is_contained<uint64_t>(
                            {Field::Varint, Field::Bytes, Field::Fixed32},
                            field.getType())))
      return {};
  }
  return fields;
}

static void mutateValue(Field &field, Random &random) {
  static const std::vector<std::string> ops = getSupportedOnnxOps();
  static constexpr float kFloats[] = {0,      1,     -1,        0.5F, 1e-42F,
                                      1e-20F, 3e38F, -INFINITY, NAN};
  constexpr uint64_t kOpTypeTag = 4 * 8 + Field::Bytes;
  field.number = random.getInteger();
  if (field.tag == kOpTypeTag)
    field.bytes = random.pick(ops);
  else if (size_t size = field.bytes.size();
           size != 0 && size % 8 == 0 && random.below(2) != 0)
    llvm::support::endian::write64le(&field.bytes[8 * random.below(size / 8)],
                                     field.number);
  else if (size != 0 && size % 4 == 0)
    std::memcpy(&field.bytes[4 * random.below(size / 4)], &random.pick(kFloats),
                4);
  else if (size != 0)
    random.pick(field.bytes) += random.below(2) == 0 ? 1 : -1;
}

static std::string mutateMessage(StringRef bytes, Random &random) {
  std::vector<Field> fields = parseFields(bytes);
  if (fields.empty())
    return "";
  // Most of what matters is deep inside the longer fields.
  auto *chosen = &random.pick(fields);
  for (int round = 0;
       round < 3 && parseFields(chosen->bytes).empty() && bytes.size() > 40;
       ++round)
    chosen = &random.pick(fields);
  size_t action = random.below(24);
  if (action == 0)
    fields.erase(fields.begin() + (chosen - fields.data()));
  else if (action == 1)
    fields.push_back(Field(*chosen));
  else if (action == 2)
    std::swap(*chosen, random.pick(fields));
  else if (std::string inner = chosen->getType() == Field::Bytes
                                   ? mutateMessage(chosen->bytes, random)
                                   : "";
           !inner.empty())
    chosen->bytes = inner;
  else
    mutateValue(*chosen, random);

  ByteWriter writer;
  for (const Field &field : fields) {
    writer.write(field.tag);
    if (field.getType() == Field::Varint)
      writer.write(field.number);
    else if (field.getType() == Field::Bytes)
      writer.writeString(field.bytes);
    else
      writer.bytes += field.bytes;
  }
  return writer.bytes;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                               unsigned seed) {
  return seed % 8 == 0 ? LLVMFuzzerMutate(data, size, maxSize)
                       : mutateWith(mutateMessage, data, size, maxSize, seed);
}
