//===- SampleBinding.cpp - Fits arrays to a network's inputs --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Names.h"
#include "quantopt/Support/SampleFiles.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

using namespace quantopt;

Expected<std::vector<size_t>>
quantopt::matchInputs(ArrayRef<StringRef> keys, ArrayRef<InputSpec> inputs) {
  // A lone array feeds a lone required input, whatever the array is called.
  auto needed =
      llvm::filter_to_vector(llvm::seq(inputs.size()), [&](size_t index) {
        return !inputs[index].isOptional;
      });
  std::vector<size_t> indices;
  if (keys.size() == 1 && needed.size() <= 1 && !inputs.empty() &&
      llvm::none_of(inputs, [&](const InputSpec &input) {
        return input.name == keys.front();
      })) {
    indices.assign(inputs.size(), kAbsentInput);
    indices[needed.empty() ? 0 : needed.front()] = 0;
    return indices;
  }

  for (const InputSpec &input : inputs) {
    const auto *found = llvm::find(keys, input.name);
    if (found == keys.end() && input.isOptional) {
      indices.push_back(kAbsentInput);
      continue;
    }
    if (found == keys.end() && keys.size() == 1 && keys.front().empty())
      return makeError("holds one array, but the model has {0} inputs; save a "
                       ".npz file keyed by input name",
                       inputs.size());
    if (found == keys.end())
      return makeError("has no array for input '{0}', only {1}; key the arrays "
                       "by input name",
                       input.name, formatNames(keys));
    indices.push_back(found - keys.begin());
  }
  return indices;
}

static bool looksChannelsLast(ShapeRef shape, ShapeRef expected) {
  if (expected.size() != 4 || shape.size() < 3 || shape.size() > 4)
    return false;
  ShapeRef hwc = shape.take_back(3);
  return areCompatible({hwc[2], hwc[0], hwc[1]}, expected.take_back(3));
}

static Expected<Tensor> conformShape(const Tensor &array,
                                     const InputSpec &input) {
  Shape shape(array.getShape());
  if (shape.size() + 1 == input.shape.size())
    shape.insert(shape.begin(), 1);
  else if (shape.size() == input.shape.size() + 1 && shape.front() == 1)
    shape.erase(shape.begin());
  if (areCompatible(shape, input.shape))
    return array.convertTo(Layout::RowMajor).reshape(shape);
  return makeError(
      "input '{0}' needs shape {1}, but the sample has shape {2}; {3}",
      input.name, formatShape(input.shape), formatShape(array.getShape()),
      looksChannelsLast(shape, input.shape)
          ? "it looks like NHWC data, so transpose it to NCHW"
          : "resize or reshape the samples");
}

static int64_t countInfinite(const Tensor &tensor) {
  return dispatch(tensor.getElementType(), [&]<typename T>(T) {
    return llvm::count_if(tensor.getValues<T>(), [](T value) {
      return std::isinf(static_cast<double>(value));
    });
  });
}

static Expected<Tensor> conformType(const Tensor &array,
                                    const InputSpec &input) {
  ElementType from = array.getElementType();
  if (from == input.elementType)
    return array;
  if (isFloat(from) && input.takesFloats)
    return array.convertTo(ElementType::F32);
  if (isFloat(from) != isFloat(input.elementType))
    return makeError("input '{0}' needs {1}, but the sample holds {2}; {3}",
                     input.name, getName(input.elementType), getName(from),
                     isFloat(from) ? "convert the samples"
                                   : "convert the samples, and scale them as "
                                     "the model expects");
  Tensor converted = array.convertTo(input.elementType);
  if (isFloat(from) ? countInfinite(converted) != countInfinite(array)
                    : converted.toVector<double>() != array.toVector<double>())
    return makeError("input '{0}' needs {1}, which cannot hold the sample's "
                     "{2} values",
                     input.name, getName(input.elementType), getName(from));
  return converted;
}

Expected<Sample> quantopt::bindSample(ArrayRef<NamedTensor> arrays,
                                      ArrayRef<InputSpec> inputs) {
  SmallVector<StringRef> keys;
  for (const NamedTensor &array : arrays)
    keys.push_back(array.name);
  QO_ASSIGN(std::vector<size_t> indices, matchInputs(keys, inputs));
  Sample sample;
  for (auto [input, index] : llvm::zip_equal(inputs, indices)) {
    if (index == kAbsentInput) {
      sample.emplace_back();
      continue;
    }
    QO_ASSIGN(Tensor shaped, conformShape(arrays[index].tensor, input));
    QO_ASSIGN(sample.emplace_back(), conformType(shaped, input));
  }
  return sample;
}
