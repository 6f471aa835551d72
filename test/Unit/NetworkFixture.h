//===- NetworkFixture.h - A context and a parsed network ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TEST_UNIT_NETWORKFIXTURE_H
#define QUANTOPT_TEST_UNIT_NETWORKFIXTURE_H

#include "TestSupport.h"
#include "mlir/Parser/Parser.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Pipelines/Registration.h"

namespace quantopt {

class NetworkFixture : public testing::Test {
protected:
  NetworkFixture() {
    mlir::DialectRegistry registry;
    registerQuantOpt(registry);
    context.appendDialectRegistry(registry);
  }

  /// In `text`, `!t` is a row of two floats.
  void parse(const std::string &text) {
    module = mlir::parseSourceString<mlir::ModuleOp>(
        StringRef(text).contains("module") ? text
                                           : "!t = tensor<1x2xf32>\n" + text,
        &context);
    if (!module)
      throw std::runtime_error("the test's IR does not parse");
    network = unwrap(net::findNetwork(*module));
  }

  std::string print() {
    std::string text;
    llvm::raw_string_ostream os(text);
    module->print(os);
    return text;
  }

  mlir::Operation *findNode(StringRef name) {
    for (mlir::Operation &node : network.front())
      if (net::getNodeName(&node) == name)
        return &node;
    throw std::runtime_error("no node is named " + name.str());
  }

  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp network;
};

inline Sample makeRow(float a, float b) {
  return {floats({a, b}).reshape({1, 2})};
}

} // namespace quantopt

#endif // QUANTOPT_TEST_UNIT_NETWORKFIXTURE_H
