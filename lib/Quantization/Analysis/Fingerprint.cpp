//===- Fingerprint.cpp - A hash of graph and weights ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Fingerprint.h"
#include "quantopt/Calibration/Bytes.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace quantopt;

static void writeHash(ByteWriter &writer, ArrayRef<char> bytes) {
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
      llvm::arrayRefFromStringRef({bytes.data(), bytes.size()}));
  writer.write(hash.low64);
  writer.write(hash.high64);
}

static void writeValue(ByteWriter &writer, Value value) {
  writer.writeString(llvm::formatv("{0}", value.getType()).str());
  if (Tensor constant = net::getConstant(value))
    writeHash(writer, constant.getBytes());
  else
    writer.writeString(net::getTensorName(net::getOrigin(value)));
}

std::string quantopt::computeFingerprint(func::FuncOp network) {
  ByteWriter writer;
  SmallVector<Operation *> ops = net::getAllOps(network.front());
  for (Operation &op : llvm::make_pointee_range(ops)) {
    if (isa<net::ConstantOp>(op))
      continue;
    writer.writeString(op.getName().getStringRef());
    for (StringAttr name : op.getName().getAttributeNames())
      if (Attribute attr = op.getAttr(name))
        writer.writeString(llvm::formatv("{0}={1}", name, attr).str());
    for (Value operand : op.getOperands())
      writeValue(writer, operand);
  }
  llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(writer.bytes));
  return llvm::formatv("{0:x-16}{1:x-16}", hash.high64, hash.low64);
}
