//===- FloatLinear.cpp - Float convolution and matmul ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/FloatLinear.h"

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

struct FloatLinear::Impl {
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

  dnnl::primitive primitive;
  Desc input, plainWeights, packedWeights, bias, output, scratch;
};

Expected<FloatLinear> FloatLinear::createConv(const ConvGeometry &geometry,
                                              bool hasBias, Clamp clamp) {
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

  auto impl = std::make_shared<Impl>();
  QO_TRY(callOneDnn([&] {
    impl->input = describe(input, Layout::ChannelsLast);
    impl->output = describe(output, Layout::ChannelsLast);
    if (hasBias)
      impl->bias = describe({geometry.outputChannels});
    if (geometry.isTransposed) {
      impl->plainWeights = describeSwapped(weights, groups > 1 ? 1 : 0);
      impl->create<dnnl::deconvolution_forward>(
          clamp, kInference, dnnl::algorithm::deconvolution_direct, impl->input,
          describeAnyLayout(weights), impl->bias, impl->output, strides, gaps,
          before, after);
    } else {
      impl->plainWeights = describe(weights);
      impl->create<dnnl::convolution_forward>(
          clamp, kInference, dnnl::algorithm::convolution_direct, impl->input,
          describeAnyLayout(weights), impl->bias, impl->output, strides, gaps,
          before, after);
    }
  }));
  return FloatLinear(std::move(impl));
}

Expected<FloatLinear> FloatLinear::createMatMul(ShapeRef lhs, ShapeRef rhs,
                                                ShapeRef result,
                                                bool transposeRhs, bool packRhs,
                                                bool hasBias, Clamp clamp) {
  auto impl = std::make_shared<Impl>();
  QO_TRY(callOneDnn([&] {
    impl->input = describe(lhs);
    impl->output = describe(result);
    impl->plainWeights =
        transposeRhs ? describeSwapped(rhs, rhs.size() - 2) : describe(rhs);
    if (hasBias)
      impl->bias = describe(expandToRank(result.take_back(), result.size()));
    impl->create<dnnl::matmul>(clamp, impl->input,
                               packRhs ? describeAnyLayout(rhs)
                                       : impl->plainWeights,
                               impl->bias, impl->output);
  }));
  return FloatLinear(std::move(impl));
}

bool FloatLinear::packsLike(const FloatLinear &other) const {
  return impl->packedWeights == other.impl->packedWeights;
}

size_t FloatLinear::getPackedSize() const {
  return impl->packedWeights.get_size();
}

size_t FloatLinear::getScratchSize() const { return impl->scratch.get_size(); }

Error FloatLinear::pack(const float *weights, void *packed) const {
  return callOneDnn([&] {
    dnnl::stream stream(getEngine());
    dnnl::memory from = wrap(impl->plainWeights, weights);
    dnnl::memory to = wrap(impl->packedWeights, packed);
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
  });
}

Error FloatLinear::run(const float *input, const void *packed,
                       const float *bias, float *output, void *scratch) const {
  return callOneDnn([&] {
    dnnl::stream stream(getEngine());
    std::unordered_map<int, dnnl::memory> arguments{
        {DNNL_ARG_SRC, wrap(impl->input, input)},
        {DNNL_ARG_WEIGHTS, wrap(impl->packedWeights, packed)},
        {DNNL_ARG_DST, wrap(impl->output, output)},
        {DNNL_ARG_SCRATCHPAD, wrap(impl->scratch, scratch)}};
    if (!impl->bias.is_zero())
      arguments.emplace(DNNL_ARG_BIAS, wrap(impl->bias, bias));
    impl->primitive.execute(stream, arguments);
    stream.wait();
  });
}
