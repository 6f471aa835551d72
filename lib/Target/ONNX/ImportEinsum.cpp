//===- ImportEinsum.cpp - Einsum, as matmuls ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

namespace {
/// A term is a tensor with a letter for each axis. The axes of an ellipsis get
/// digits that end in '9', so that they line up from the right.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return llvm::is_contained(labels, label); }
  int64_t find(char label) const {
    return static_cast<int64_t>(labels.find(label));
  }
};
} // namespace

static Expected<std::string> expandLabels(StringRef text, int64_t numDots) {
  auto [before, after] = text.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha) || numDots < 0 || numDots > 10 ||
      (numDots != 0 && !text.contains("...")))
    return makeError("'{0}' does not fit its operand", text);
  return (before + StringRef("0123456789").take_back(numDots) + after).str();
}

static Value arrange(const Term &term, StringRef labels, Composer &c) {
  return c.transpose(term.value, llvm::map_to_vector(labels, [&](char label) {
                       return term.find(label);
                     }));
}

/// Takes the diagonal wherever a label repeats, and sums over the labels that
/// are not `needed`.
static Term simplify(Term term, StringRef needed, Composer &c) {
  for (size_t axis = term.labels.size(); axis-- > 0;) {
    char label = term.labels[axis];
    auto at = static_cast<int64_t>(axis);
    int64_t first = term.find(label);
    if (first == at && needed.contains(label))
      continue;
    if (first != at) {
      auto spread = [&](int64_t along) {
        return c.alignVector(c.countTo(c.extent(term.value, along)),
                             std::ssize(term.labels) - along - 1);
      };
      Value onDiagonal = c.castLike(
          c.compare(spread(first), net::Predicate::Equal, spread(at)),
          term.value);
      term.value = c.op<net::MulOp>({term.value, onDiagonal});
    }
    term.value =
        c.reduce(term.value, net::ReduceKind::Sum, at, /*keepDims=*/false);
    term.labels.erase(axis, 1);
  }
  return term;
}

static Term contract(const Term &a, const Term &b, StringRef needed,
                     Composer &c) {
  std::string batch, depth, rows, columns;
  for (char label : a.labels)
    (!b.has(label) ? rows : needed.contains(label) ? batch : depth) += label;
  for (char label : b.labels)
    if (!a.has(label))
      columns += label;
  int64_t numBatch = std::ssize(batch);
  auto toMatrices = [&](Value value, int64_t numFirst, int64_t numSecond) {
    if (numFirst == 1 && numSecond == 1)
      return value;
    int64_t middle = numBatch + numFirst;
    return c.reshape(value,
                     {c.extents(value, 0, numBatch),
                      c.product(c.extents(value, numBatch, middle)),
                      c.product(c.extents(value, middle, middle + numSecond))});
  };
  Value lhs = arrange(a, batch + rows + depth, c);
  Value rhs = arrange(b, batch + depth + columns, c);
  Value left = toMatrices(lhs, std::ssize(rows), std::ssize(depth));
  Value product =
      c.matmul(left, toMatrices(rhs, std::ssize(depth), std::ssize(columns)));
  int64_t firstColumn = numBatch + std::ssize(depth);
  if (rows.size() != 1 || columns.size() != 1)
    product = c.reshape(
        product,
        {c.extents(product, 0, numBatch),
         c.extents(lhs, numBatch, numBatch + std::ssize(rows)),
         c.extents(rhs, firstColumn, firstColumn + std::ssize(columns))});
  return {product, batch + rows + columns};
}

static Expected<Value> importEinsum(NodeReader &node) {
  std::string equation = node.getString("equation", "").str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  auto texts = llvm::to_vector(llvm::split(left, ','));
  if (texts.size() != node.getInputs().size())
    return makeError("'{0}' does not have {1} operands", equation,
                     node.getInputs().size());
  SmallVector<Term> terms;
  std::string all;
  int64_t mostDots = 0;
  for (auto [text, input] : llvm::zip_equal(texts, node.getInputs())) {
    int64_t numDots = getRank(input) - llvm::count_if(text, llvm::isAlpha);
    QO_ASSIGN(std::string labels, expandLabels(text, numDots));
    mostDots = std::max(mostDots, numDots);
    all += terms.emplace_back(input, labels).labels;
  }

  // Without an arrow, the result has the ellipsis and the letters that stand
  // once.
  std::string implicit;
  llvm::copy_if(all, std::back_inserter(implicit), [&](char label) {
    return llvm::isAlpha(label) && llvm::count(all, label) == 1;
  });
  llvm::sort(implicit);
  std::string wanted =
      equation.find("->") == std::string::npos ? "..." + implicit : right.str();
  QO_ASSIGN(
      std::string result,
      expandLabels(wanted, StringRef(wanted).contains("...") ? mostDots : 0));
  if (llvm::any_of(result, [&](char label) {
        return llvm::count(result, label) != 1 ||
               !llvm::is_contained(all, label);
      }))
    return makeError(
        "'{0}' names an axis of the result twice, or one that no operand has",
        equation);

  Composer c(node);
  auto getNeeded = [&](size_t first) {
    std::string needed = result;
    for (const Term &term : llvm::drop_begin(terms, first))
      needed += term.labels;
    return needed;
  };
  Term total = simplify(terms.front(), getNeeded(1), c);
  for (size_t next = 1; next < terms.size(); ++next)
    total = contract(
        total, simplify(terms[next], getNeeded(next + 1) + total.labels, c),
        getNeeded(next + 1), c);
  return c.finish(arrange(total, result, c));
}

void onnx::addEinsumImporter(ImporterTable &table) {
  table["Einsum"] = {1, kVariadic, importEinsum};
}
