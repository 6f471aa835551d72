//===- Main.cpp - The entry point of each tool ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

int main(int argc, char **argv) {
  return quantopt::runTool(QUANTOPT_TOOL, argc, argv);
}
