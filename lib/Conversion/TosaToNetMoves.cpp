//===- TosaToNetMoves.cpp - Ops that move or pick elements ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TosaReader.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace {
struct MoveReader : TosaReader {
  Result convert() {
    if (name == "tosa.identity")
      return read(0);
    if (name == "tosa.concat")
      return net.concat(readAll(), getAxis());
    if (name == "tosa.transpose")
      return read(0).transpose(llvm::to_vector_of<int64_t>(
          op->getAttrOfType<DenseI32ArrayAttr>("perms").asArrayRef()));
    if (name == "tosa.reshape" && llvm::count(getResultShape(), kDynamic) <= 1)
      return net.reshape(read(0), getResultShape());
    if (name == "tosa.gather" || name == "tosa.scatter")
      return convertIndexing();
    if (name == "tosa.pad")
      return convertPad();
    if (name == "tosa.reverse" || name == "tosa.slice")
      return convertSlice();
    if (name == "tosa.tile")
      return convertTile();
    return std::nullopt;
  }

  /// The batches become one table of rows, as an embedding is.
  Result convertIndexing() {
    Shape shape = read(0).getShape();
    if (!isStatic(shape))
      return std::nullopt;
    Placed indices = read(1);
    if (shape[0] != 1) {
      Shape starts = llvm::map_to_vector<6>(
          llvm::seq(shape[0]), [&](int64_t batch) { return batch * shape[1]; });
      indices = net.elementwise<AddOp>(
          {indices,
           net.cast(Placed::of(Tensor::copyOf<int64_t>({shape[0], 1}, starts)),
                    net.getElementType(indices))});
    }
    Value rows =
        net.straighten(net.reshape(read(0), {shape[0] * shape[1], shape[2]}));
    Value list = net.straighten(indices);
    if (name == "tosa.gather")
      return Placed::of(
          net.create<GatherOp>({rows, list}, net.makeInt("axis", 0)));
    Value written = net.create<ScatterNDOp>(
        {rows, net.create<UnsqueezeOp>(list, net.makeInts("axes", 2)),
         net.straighten(read(2))});
    return net.reshape(Placed::of(written), shape);
  }

  Result convertPad() {
    Placed input = read(0);
    Shape pads = splitEnds(readShape(1));
    Tensor fill = read(2).constant;
    if (pads.empty() || !fill)
      return std::nullopt;
    Shape ordered = permute(pads, input.order);
    ordered.append(
        permute(ShapeRef(pads).drop_front(input.getRank()), input.order));
    return Placed{
        net.create<PadOp>({net.arrange(input), net.createInts(ordered)},
                          {net.makeEnum("mode", PadMode::Constant),
                           {"value", net.builder.getF64FloatAttr(
                                         fill.toVector<double>().front())}}),
        input.order};
  }

  Result convertSlice() {
    Placed input = read(0);
    Value value = net.arrange(input);
    if (name == "tosa.reverse")
      return Placed{net.create<SliceOp>(
                        {value, net.createInts(-1), net.createInts(INT64_MIN)},
                        {net.makeInts("axes", input.locate(getAxis())),
                         net.makeInts("steps", -1)}),
                    input.order};
    Shape starts = readShape(1);
    Shape ends = readShape(2);
    if (starts.empty() || ends.empty())
      return std::nullopt;
    for (auto [start, end] : llvm::zip_equal(starts, ends))
      end = end < 0 ? INT64_MAX : start + end;
    return Placed{net.create<SliceOp>(
                      {value, net.createInts(permute(starts, input.order)),
                       net.createInts(permute(ends, input.order))},
                      net.makeInts("axes", getIdentity(starts.size()))),
                  input.order};
  }

  Result convertTile() {
    Placed result = read(0);
    Shape multiples = readShape(1);
    if (multiples.empty() || *llvm::min_element(multiples) < 1)
      return std::nullopt;
    return Placed{
        net.create<TileOp>({net.arrange(result),
                            net.createInts(permute(multiples, result.order))}),
        result.order};
  }
};
} // namespace

TosaReader::Result quantopt::readMove(const TosaReader &reader) {
  return MoveReader{reader}.convert();
}
