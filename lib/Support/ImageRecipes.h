//===- ImageRecipes.h - How a model wants its photos ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_IMAGERECIPES_H
#define QUANTOPT_LIB_SUPPORT_IMAGERECIPES_H

#include "quantopt/Support/Image.h"

#include <optional>

namespace quantopt {

struct PublishedRecipe {
  ImageRecipe recipe;
  /// The file that the recipe comes from.
  std::string path;
  /// The keys of that file which ask for a step that we lack.
  std::vector<std::string> ignoredKeys;
};

/// Reads the `preprocessor_config.json` of Hugging Face's transformers, or the
/// `config.json` of timm, if one lies beside the file `model`.
Expected<std::optional<PublishedRecipe>> findImageRecipe(StringRef model);

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_IMAGERECIPES_H
