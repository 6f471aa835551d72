//===- OneDnn.cpp - The only adapter to oneDNN ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FloatKernels.h"

#include "llvm/Support/ErrorHandling.h"
#include <dlfcn.h>
#include <dnnl.hpp>

using namespace quantopt;
using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

static constexpr auto kF32 = dnnl::memory::data_type::f32;
static constexpr auto kInference = dnnl::prop_kind::forward_inference;

namespace {

/// Confines oneDNN to the calling thread. The OpenMP functions are looked up,
/// not linked, to reach the very runtime that oneDNN was built against.
class SingleThreadScope {
public:
  SingleThreadScope() : previous(getThreads() ? getThreads()() : 1) { set(1); }
  SingleThreadScope(const SingleThreadScope &) = delete;
  ~SingleThreadScope() { set(previous); }

private:
  using GetThreads = int (*)();
  static GetThreads getThreads() {
    static const auto function = reinterpret_cast<GetThreads>(
        dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
    return function;
  }
  static void set(int count) {
    static const auto function = reinterpret_cast<void (*)(int)>(
        dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
    if (function)
      function(count);
  }

  int previous;
};

} // namespace

template <typename Fn>
static Error callOneDnn(Fn fn) {
  SingleThreadScope scope;
  try {
    fn();
  } catch (const dnnl::error &error) {
    return makeError("oneDNN {0}", error.what());
  }
  return Error::success();
}

static const dnnl::engine &getEngine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

static Dims toDims(ShapeRef values) { return {values.begin(), values.end()}; }

static Desc describe(ShapeRef shape, Layout layout = Layout::RowMajor) {
  TensorDesc desc{ElementType::F32, Shape(shape), layout};
  return {toDims(shape), kF32, toDims(desc.getStrides())};
}

/// Describes row-major memory that holds `axis` and the next one swapped.
static Desc describeSwapped(ShapeRef shape, size_t axis) {
  TensorDesc stored{ElementType::F32, Shape(shape)};
  std::swap(stored.shape[axis], stored.shape[axis + 1]);
  Shape strides = stored.getStrides();
  std::swap(strides[axis], strides[axis + 1]);
  return {toDims(shape), kF32, toDims(strides)};
}

static Desc describeAnyLayout(ShapeRef shape) {
  return {toDims(shape), kF32, dnnl::memory::format_tag::any};
}

static dnnl::memory wrap(const Desc &desc, const void *data) {
  return {desc, getEngine(), const_cast<void *>(data)};
}

static dnnl::primitive_attr makeAttributes(Clamp clamp) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // The environment may have lowered the default to bf16.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (clamp.isIdentity())
    return attributes;
  auto algorithm = clamp.isRelu() ? dnnl::algorithm::eltwise_relu
                                  : dnnl::algorithm::eltwise_clip;
  float max = clamp.isRelu() ? 0 : clamp.max;
  dnnl::post_ops after;
#if DNNL_VERSION_MAJOR >= 3
  after.append_eltwise(algorithm, clamp.min, max);
#else
  after.append_eltwise(1, algorithm, clamp.min, max);
#endif
  attributes.set_post_ops(after);
  return attributes;
}

namespace {
struct OneDnnKernel final : FloatLinear::Impl {
  template <typename Primitive, typename... Args>
  void create(Clamp clamp, const Args &...args) {
#if DNNL_VERSION_MAJOR >= 3
    typename Primitive::primitive_desc desc(getEngine(), args...,
                                            makeAttributes(clamp));
#else
    typename Primitive::primitive_desc desc(typename Primitive::desc(args...),
                                            makeAttributes(clamp), getEngine());
#endif
    primitive = Primitive(desc);
    packedWeights = desc.weights_desc();
    scratch = desc.scratchpad_desc();
  }

  bool packsLike(const Impl &other) const override {
    return packedWeights ==
           static_cast<const OneDnnKernel &>(other).packedWeights;
  }

  size_t getPackedSize() const override {
    return packedWeights == plainWeights ? 0 : packedWeights.get_size();
  }

  size_t getScratchSize() const override { return scratch.get_size(); }

  Error pack(const float *weights, float *packed) const override {
    return callOneDnn([&] {
      dnnl::stream stream(getEngine());
      dnnl::memory from = wrap(plainWeights, weights);
      dnnl::memory to = wrap(packedWeights, packed);
      dnnl::reorder(from, to).execute(stream, from, to);
      stream.wait();
    });
  }

  Error run(const float *from, const float *packed, const float *terms,
            float *to, float *memory) const override {
    return callOneDnn([&] {
      dnnl::stream stream(getEngine());
      std::unordered_map<int, dnnl::memory> arguments{
          {DNNL_ARG_SRC, wrap(input, from)},
          {DNNL_ARG_WEIGHTS, wrap(packedWeights, packed)},
          {DNNL_ARG_DST, wrap(output, to)},
          {DNNL_ARG_SCRATCHPAD, wrap(scratch, memory)}};
      if (!bias.is_zero())
        arguments.emplace(DNNL_ARG_BIAS, wrap(bias, terms));
      primitive.execute(stream, arguments);
      stream.wait();
    });
  }

  dnnl::primitive primitive;
  Desc input, plainWeights, packedWeights, bias, output, scratch;
};
} // namespace

Expected<FloatKernel>
quantopt::createOneDnnTransposedConv(const ConvGeometry &geometry, bool hasBias,
                                     Clamp clamp) {
  int64_t groups = geometry.groups;
  Shape input{geometry.batch, geometry.inputChannels};
  Shape output{geometry.batch, geometry.outputChannels};
  Shape weights{output[1] / groups, input[1] / groups};
  if (groups > 1)
    weights.insert(weights.begin(), groups);
  Dims strides, gaps, before, after;
  for (const WindowAxis &axis : geometry.window) {
    input.push_back(axis.input);
    output.push_back(axis.output);
    weights.push_back(axis.kernel);
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    before.push_back(axis.padBefore);
    after.push_back(axis.padAfter);
  }

  auto impl = std::make_shared<OneDnnKernel>();
  QO_TRY(callOneDnn([&] {
    impl->input = describe(input, Layout::ChannelsLast);
    impl->output = describe(output, Layout::ChannelsLast);
    if (hasBias)
      impl->bias = describe({geometry.outputChannels});
    impl->plainWeights = describeSwapped(weights, groups > 1 ? 1 : 0);
    impl->create<dnnl::deconvolution_forward>(
        clamp, kInference, dnnl::algorithm::deconvolution_direct, impl->input,
        describeAnyLayout(weights), impl->bias, impl->output, strides, gaps,
        before, after);
  }));
  return impl;
}

Expected<FloatKernel> quantopt::createOneDnnMatMul(ShapeRef lhs, ShapeRef rhs,
                                                   ShapeRef result,
                                                   bool transposeRhs,
                                                   bool hasBias, Clamp clamp) {
  auto impl = std::make_shared<OneDnnKernel>();
  QO_TRY(callOneDnn([&] {
    impl->input = describe(lhs);
    impl->output = describe(result);
    impl->plainWeights =
        transposeRhs ? describeSwapped(rhs, rhs.size() - 2) : describe(rhs);
    if (hasBias)
      impl->bias = describe(expandToRank(result.take_back(), result.size()));
    impl->create<dnnl::matmul>(clamp, impl->input, impl->plainWeights,
                               impl->bias, impl->output);
  }));
  return impl;
}

void quantopt::addProduct(MatrixRef lhs, MatrixRef rhs, int64_t rows,
                          int64_t columns, int64_t depth, float factor,
                          float *result, int64_t stride) {
  if (rows == 0 || columns == 0 || depth == 0)
    return;
  SingleThreadScope scope;
  dnnl_status_t status =
      dnnl_sgemm(lhs.isTransposed ? 'T' : 'N', rhs.isTransposed ? 'T' : 'N',
                 rows, columns, depth, factor, lhs.data, lhs.stride, rhs.data,
                 rhs.stride, 1, result, stride);
  if (status == dnnl_out_of_memory)
    throw std::bad_alloc();
  if (status != dnnl_success)
    llvm::reportFatalInternalError("oneDNN has refused a matrix product");
}
