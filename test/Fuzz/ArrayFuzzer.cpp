//===- ArrayFuzzer.cpp - Reads arrays and images --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/SampleFiles.h"

using namespace quantopt;

void fuzz::tryInput(StringRef bytes) {
  if (std::optional<Tensor> pixels = accept(decodeImage(bytes)))
    accept(preprocessImage(*pixels,
                           {"x", ElementType::F32, {1, 3, 4, kDynamic}},
                           {{.resize = {6}}}));

  std::string path = toFile(bytes);
  accept(readArrays(path));
  for (const InputSpec &input :
       {InputSpec{"x", ElementType::F32, {kDynamic, kDynamic}},
        InputSpec{"x", ElementType::I32, {2, 3}}})
    if (std::optional<SampleSourcePtr> samples =
            accept(openSamples(path, input)))
      for (size_t index = std::min<size_t>((*samples)->size(), 3); index-- > 0;)
        accept((*samples)->fetch(index)());
}
