//===- Import.cpp - Reads a GGUF file -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Openers.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Target/GGUF/GGUF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::gguf;

static Expected<Container> parse(std::unique_ptr<llvm::MemoryBuffer> file) {
  if (!getCurrentJob().mapsWeights)
    file = llvm::MemoryBuffer::getMemBufferCopy(file->getBuffer());
  return Container::parse(std::move(file));
}

static double readNumber(const Container &file, StringRef key,
                         double otherwise) {
  const Field *field = file.findField(key);
  return field ? field->getNumber().value_or(otherwise) : otherwise;
}

/// Reads all parts of the model that `path` is one part of.
static Expected<Container> joinParts(StringRef path, double count) {
  SmallVector<StringRef> pieces;
  unsigned named = 0;
  if (!llvm::Regex("^(.*-)[0-9]{5}(-of-([0-9]{5})\\.gguf)$",
                   llvm::Regex::IgnoreCase)
           .match(path, &pieces) ||
      pieces[3].getAsInteger(10, named) || named != count)
    return makeError(
        "is one of {0:f0} parts; give them their names back, which "
        "end as in '-00001-of-00002.gguf'",
        count);
  Container whole;
  for (unsigned index : llvm::seq(named)) {
    std::string name =
        llvm::formatv("{0}{1,0+5}{2}", pieces[1], index + 1, pieces[2]);
    QO_TRY(claimFile(name, name == path ? "the model" : "a part of the model"));
    QO_ASSIGN(auto file, readBinaryFile(name));
    QO_ASSIGN(Container part, inContext(name, parse(std::move(file))));
    if (readNumber(part, "split.no", -1) != index)
      return makeError("'{0}' is not that part of the model", name);
    if (index == 0)
      whole.fields = std::move(part.fields);
    for (const StoredTensor &tensor : part.getTensors())
      QO_TRY(whole.addTensor(tensor));
  }
  return whole;
}

static net::Openers findOpeners(const Container &file) {
  net::Openers openers;
  const Field *vocabulary = file.findField("tokenizer.ggml.tokens");
  if (!vocabulary)
    return openers;
  std::vector<StringRef> tokens = vocabulary->getTexts();
  for (auto [id, spelling] : llvm::enumerate(tokens))
    openers.offer(spelling, static_cast<int64_t>(id));
  // These tokenizers start each text with their first token, unless told not
  // to.
  auto says = [&](StringRef key, StringRef text) {
    const Field *field = file.findField(key);
    return field && field->getText() == text;
  };
  bool isUsual = says("tokenizer.ggml.model", "llama") ||
                 says("tokenizer.ggml.pre", "llama-bpe");
  double first = readNumber(file, "tokenizer.ggml.bos_token_id", -1);
  if (readNumber(file, "tokenizer.ggml.add_bos_token", isUsual) != 0 &&
      first >= 0 && first < static_cast<double>(tokens.size()))
    openers.first = {static_cast<int64_t>(first)};
  return openers;
}

/// Returns a GGUF file with the metadata and the tensors that the graph does
/// not hold.
static Expected<Tensor> keepRest(const Container &file,
                                 const llvm::StringSet<> &used) {
  Container rest;
  for (const Field &field : file.fields)
    if (!StringRef(field.key).starts_with("split."))
      rest.fields.push_back(field);
  for (const StoredTensor &tensor : file.getTensors()) {
    if (used.contains(tensor.name))
      continue;
    // Any other tensor would have a part in what llama.cpp computes.
    if (!StringRef(tensor.name).starts_with("rope_"))
      return makeError("quant-opt does not know what the tensor '{0}' does; "
                       "use llama-quantize for this model",
                       tensor.name);
    QO_TRY(rest.addTensor(tensor));
  }
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  rest.write(stream);
  return Tensor::vectorOf(llvm::arrayRefFromStringRef(bytes));
}

Expected<OwningOpRef<ModuleOp>>
quantopt::importGguf(std::unique_ptr<llvm::MemoryBuffer> buffer, StringRef path,
                     MLIRContext &context) {
  QO_ASSIGN(Container file, parse(std::move(buffer)));
  if (double count = readNumber(file, "split.count", 1); count > 1) {
    QO_ASSIGN(file, joinParts(path, count));
  }
  context.loadDialect<net::NetDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(&context, path, 0, 0));
  net::stampVersion(*module);
  QO_ASSIGN(llvm::StringSet<> used, buildDecoder(file, *module));
  QO_ASSIGN(Tensor rest, keepRest(file, used));
  Builder builder(&context);
  (*module)->setAttr(net::kGgufAttr,
                     net::makeElementsAttr(&context, rest, "gguf"));
  (*module)->setAttr(net::kOpenersAttr, findOpeners(file).toAttr(&context));
  (*module)->setAttr(
      net::kConfigAttr,
      builder.getDictionaryAttr({{"target", builder.getStringAttr("gguf")}}));
  return module;
}
