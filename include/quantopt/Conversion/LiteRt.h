//===- LiteRt.h - Between net ops and LiteRT's ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CONVERSION_LITERT_H
#define QUANTOPT_CONVERSION_LITERT_H

#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Support/Error.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

// An op of LiteRT is a `net.composite` of one of two domains. Its type is the
// op's name, and its parameters are the options, under the schema's names. An
// option that refers to a subgraph holds the name of a function.

namespace quantopt {

inline constexpr StringRef kLiteRtDomain = "litert",
                           kLiteRtCustomDomain = "litert.custom";

/// Returns an entry of a `net.litert` attribute among `attrs`, or null.
template <typename Attr = mlir::Attribute>
Attr getLiteRtHint(mlir::DictionaryAttr attrs, StringRef key) {
  auto hints =
      attrs ? attrs.getAs<mlir::DictionaryAttr>(net::kLiteRtAttr) : nullptr;
  return hints ? llvm::dyn_cast_or_null<Attr>(hints.get(key)) : nullptr;
}

template <typename Attr = mlir::Attribute>
Attr getLiteRtHint(mlir::Operation *op, StringRef key) {
  return getLiteRtHint<Attr>(op->getAttrDictionary(), key);
}

inline void setLiteRtHint(mlir::Operation *op, StringRef key,
                          mlir::Attribute value) {
  mlir::NamedAttrList hints(
      op->getAttrOfType<mlir::DictionaryAttr>(net::kLiteRtAttr));
  hints.set(key, value);
  op->setAttr(net::kLiteRtAttr, hints.getDictionary(op->getContext()));
}

/// The hints of a module: its description, its named metadata, the zip of files
/// that follows the model, and the bytes that TFLite Micro needs for tensors.
inline constexpr StringRef kDescriptionHint = "description",
                           kMetadataHint = "metadata",
                           kPackedFilesHint = "packed_files",
                           kArenaHint = "arena";
/// Marks a function that had no signature in the file.
inline constexpr StringRef kUnsignedHint = "no_signature";
/// Holds the name of a port's tensor, if the signature calls the port something
/// else.
inline constexpr StringRef kTensorHint = "tensor";
/// Marks a constant as a bias that the file stores in 64 bits.
inline constexpr StringRef kWideHint = "wide";
/// Lists the operands in which a composite keeps a state from run to run. These
/// operands are constants, and give only the type of the state.
inline constexpr StringRef kStatesHint = "states";
/// Lists the type code and the shape of each result of a composite. Only a
/// composite with a `none` result has this hint, since `none` tells neither.
inline constexpr StringRef kResultsHint = "results";

/// Runs `--convert-litert-to-net` on one function.
Error convertLiteRtToNet(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_CONVERSION_LITERT_H
