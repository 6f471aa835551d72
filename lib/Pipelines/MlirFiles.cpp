//===- MlirFiles.cpp - Reading and writing MLIR's own formats -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MlirFiles.h"
#include "mlir/Parser/Parser.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Upgrade.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

Expected<OwningOpRef<ModuleOp>>
quantopt::parseMlir(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
                    MLIRContext &context) {
  StringRef bytes = file->getBuffer();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file), SMLoc());
  std::string complaint;
  ScopedDiagnosticHandler capture(&context, [&](Diagnostic &diagnostic) {
    auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    if (complaint.empty())
      complaint = llvm::formatv("{0}:{1}: {2}", path,
                                place ? place.getLine() : 0, diagnostic.str());
  });
  if (OwningOpRef<ModuleOp> module =
          parseSourceFile<ModuleOp>(sources, &context)) {
    QO_TRY(inContext(path, net::upgradeModule(*module)));
    // The parts of a decoder are looked for beside the file of its network.
    module->walk([&](func::FuncOp network) {
      if (isa<UnknownLoc>(network.getLoc()))
        network->setLoc(FileLineColLoc::get(&context, path, 0, 0));
    });
    return module;
  }
  StringRef remedy = explainUnparsed(bytes);
  return llvm::createStringError(complaint + (remedy.empty() ? "" : "\n") +
                                 remedy);
}

StringRef quantopt::explainUnparsed(StringRef contents) {
  // Bytecode ends the name of a dialect with a zero.
  auto uses = [&](StringRef dialect) {
    return llvm::any_of(ArrayRef<StringRef>{"= ", "\"", "!"},
                        [&](StringRef lead) {
                          return contents.contains(
                              (lead + dialect + ".").str());
                        }) ||
           contents.contains('\0' + dialect.str() + '\0');
  };
  for (StringRef dialect : net::kOtherNetworkDialects)
    if (uses(dialect))
      return net::explainRouteToTosa(dialect);
  if (contents.contains("= tosa."))
    return "the text of TOSA changes between versions of MLIR; if another "
           "version wrote this, write it with --mlir-print-op-generic";
  return "";
}

SmallVector<DictionaryAttr> quantopt::listRecords(ModuleOp module) {
  SmallVector<DictionaryAttr> records;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op)) {
      records.push_back(op->getAttrDictionary());
      return WalkResult::advance();
    }
    if (auto parked = op->getAttrOfType<DictionaryAttr>(net::kParkedAttr))
      records.push_back(parked);
    return WalkResult::skip();
  });
  return records;
}

StringRef quantopt::getStage(DictionaryAttr record) {
  auto stage = record.getAs<StringAttr>(net::kStageAttr);
  return stage ? stage.getValue() : "";
}

static void forgetSourcePath(ModuleOp module) {
  auto source = module->getLoc()->findInstanceOf<FileLineColLoc>();
  // The conversion to TOSA keeps the configuration, but not the stage.
  auto isQuantized = [](DictionaryAttr record) {
    return record.contains(net::kConfigAttr) &&
           llvm::is_contained({"quantized", "integer", ""}, getStage(record));
  };
  if (!source || llvm::none_of(listRecords(module), isQuantized))
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FileLineColRange loc) -> Attribute {
    if (loc.getFilename() != source.getFilename())
      return loc;
    return UnknownLoc::get(module.getContext());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

namespace {
class ForgetSourcePathPass final
    : public PassWrapper<ForgetSourcePathPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForgetSourcePathPass)

private:
  void runOnOperation() override { forgetSourcePath(getOperation()); }
};
} // namespace

std::unique_ptr<Pass> quantopt::createForgetSourcePathPass() {
  return std::make_unique<ForgetSourcePathPass>();
}
