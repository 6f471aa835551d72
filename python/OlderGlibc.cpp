//===- OlderGlibc.cpp - Lets the wheel load on glibc 2.35 -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <random>

/// The linker sends LLVM's calls of `arc4random` here. That function is all
/// that the wheel would need of glibc 2.36, which Ubuntu 22.04 lacks.
uint32_t drawRandomNumber() asm("__wrap_arc4random");

uint32_t drawRandomNumber() { return std::random_device()(); }
