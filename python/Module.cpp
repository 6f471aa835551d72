//===- Module.cpp - The native half of quant_opt --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "quantopt/Pipelines/Registration.h"

using namespace quantopt;
using namespace quantopt::python;

Tensor python::toTensor(nb::handle array) {
  auto name = nb::cast<std::string>(array.attr("dtype").attr("name"));
  const auto *type = llvm::find_if(kAllElementTypes, [&](ElementType each) {
    return getName(each) == name;
  });
  if (type == std::end(kAllElementTypes))
    throw Failure("an array holds " + name +
                  "; convert it to numbers, such as float32");
  auto shape = nb::cast<std::vector<int64_t>>(array.attr("shape"));
  Tensor tensor =
      check(Tensor::allocate({*type, Shape(shape.begin(), shape.end())}));
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_SIMPLE) != 0)
    throw nb::python_error();
  std::copy_n(static_cast<const char *>(view.buf), tensor.getBytes().size(),
              tensor.getData());
  PyBuffer_Release(&view);
  return tensor;
}

nb::object python::toArray(const Tensor &tensor) {
  Tensor plain = toNumPyForm(tensor);
  return nb::module_::import_("numpy")
      .attr("frombuffer")(
          nb::bytearray(plain.getData(), plain.getBytes().size()),
          getName(plain.getElementType()).str())
      .attr("reshape")(plain.getShape().vec());
}

nb::list python::toArrays(ArrayRef<Tensor> tensors) {
  nb::list arrays;
  for (const Tensor &tensor : tensors)
    arrays.append(toArray(tensor));
  return arrays;
}

std::vector<NamedTensor> python::toTensors(nb::handle arrays) {
  std::vector<NamedTensor> tensors;
  for (auto [name, array] : nb::cast<nb::dict>(arrays))
    tensors.push_back({nb::cast<std::string>(name), toTensor(array)});
  return tensors;
}

Inputs python::describe(ArrayRef<InputSpec> specs) {
  Inputs inputs;
  for (const InputSpec &input : specs)
    inputs.emplace_back(input.name, ShapeRef(input.shape).vec(),
                        input.isOptional);
  return inputs;
}

NB_MODULE(_core, module) {
  // NOLINTNEXTLINE(bugprone-unused-raii,bugprone-throw-keyword-missing)
  nb::exception<Failure>(module, "Error");
  module.attr("version") = getVersion();
  bindCalibration(module);
  bindMedia(module);
  bindModel(module);
}
