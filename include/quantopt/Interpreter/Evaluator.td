//===- Evaluator.td - How an op is run ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_EVALUATOR_TD
#define QUANTOPT_INTERPRETER_EVALUATOR_TD

include "mlir/IR/OpBase.td"

def EvaluatorOpInterface : OpInterface<"EvaluatorOpInterface"> {
  let cppNamespace = "::quantopt";
  let description = "Lets the interpreter run an op of any dialect.";
  let methods = [
    InterfaceMethod<[{
        Adds the steps that compute the op's results, and sets those results.
        It is called once for each set of operand shapes.
      }], "::llvm::Error", "plan", (ins "::quantopt::PlanBuilder &":$builder)>,
  ];
}

#endif // QUANTOPT_INTERPRETER_EVALUATOR_TD
