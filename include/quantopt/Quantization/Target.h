//===- Target.h - What a back end can run -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_TARGET_H
#define QUANTOPT_QUANTIZATION_TARGET_H

#include "quantopt/Kernels/BlockTypes.h"
#include "quantopt/Support/QuantParams.h"

#include <map>

namespace quantopt {

/// How the integer form changes scale.
enum class Rounding : uint8_t { Single, Double, Shift };
inline constexpr StringRef kRoundingNames[] = {"single", "double", "shift"};

/// Each has a file of rewrite patterns in lib/Quantization/Runtimes.
enum class Runtime : uint8_t {
  OnnxRuntime,
  OpenVino,
  Qnn,
  LiteRt,
  LiteRtMicro
};
inline constexpr StringRef kRuntimeNames[] = {"onnxruntime", "openvino", "qnn",
                                              "litert", "litert-micro"};

/// Plain data: the ops describe themselves, and this says which ones a back end
/// has integer kernels for. TargetKeys.cpp explains each field, under its key.
struct Target {
  enum class FloatResult : uint8_t { Never, Allowed, Always };
  enum class ResultScale : uint8_t { Free, Input, Fixed };

  /// An empty list allows any type.
  struct Types {
    std::vector<QuantType> activations;
    std::vector<QuantType> weights;
  };

  struct OpSupport {
    Types types;
    /// See `net::getVariant`.
    std::vector<std::string> exceptVariants;
    FloatResult floatResult = FloatResult::Never;
    ResultScale resultScale = ResultScale::Free;
    bool needsSharedScale = false;
    bool needsOneWeightZeroPoint = false;
    /// Whether depthwise weights may have their scales along the groups.
    bool hasScalesByGroup = false;
  };

  std::string name;
  /// The text of its file; empty for a built-in target.
  std::string source;
  Types types;
  /// The widths at which activations may have a zero point.
  std::vector<int64_t> zeroPointBits = {2, 4, 8, 16};
  bool hasWeightZeroPoints = true;
  bool hasFloatBias = false;
  bool saturatesPairs = false;
  bool isIntegerOnly = false;
  bool hasTables = false;
  std::optional<int64_t> maxTables;
  /// The first is the default.
  std::vector<Rounding> roundings = {Rounding::Single, Rounding::Double,
                                     Rounding::Shift};
  bool fusesClamp = true;
  bool fusesResidualAdd = false;
  bool fusesBatchedBias = true;
  /// By op name. Other ops stay in float.
  std::map<std::string, OpSupport, std::less<>> ops;
  std::vector<Runtime> runtimes = {Runtime::OnnxRuntime};
  /// The domains whose composites it runs, besides ONNX's own.
  std::vector<std::string> domains;
  /// The rules for weights with and without blocks. An empty list allows any.
  std::vector<QuantType> blockTypes, unblockedTypes;
  std::vector<int64_t> blockSizes;
  /// If there are any, all weights must have one of these, or stay in float.
  std::vector<BlockType> formats;
  /// The time that a weight of each format takes, in any one unit.
  std::map<BlockType, double> formatTimes;
  bool hasPartialBlocks = true;
  bool hasBlockKernels = false;
  /// Whether its kernels pair products within each tap, in transposed
  /// convolutions too.
  bool padsTaps = false;
  bool hasChannelOutputs = true;
  /// Whether the rows of a table can be gathered and cast as plain integers.
  bool gathersPlainIntegers = true;
  /// Whether its integer kernels take weights with a zero point.
  bool multipliesAffineWeights = true;
  /// Whether it takes the scales of activations at run time.
  bool hasDynamicActivations = false;
  bool hasDynamicLstm = false;
  /// Whether it would dequantize the weights of a float layer in each run, but
  /// folds a cast and a product when it loads the model.
  bool expandsWeights = false;
  /// Whether all its kernels take their channels last, and any bytes.
  bool hasUniformKernels = false;
  /// Whether long attention is faster stretched than in float.
  bool stretchesAttention = true;
  /// Whether a fair result is repaired only as far as that is cheap.
  bool acceptsFair = false;

  /// Nanoseconds for each unit of work, by the kind of work.
  struct Costs {
    std::map<std::string, double, std::less<>> prices;
    bool areMeasured = false;
  };
  /// By the class of CPU.
  std::map<std::string, Costs, std::less<>> costs;

  /// Whether a node may stay in float, or must be cut off.
  bool hasFloats = true;
  /// Whether all constant operands are quantized as activations are.
  bool quantizesConstants = false;

  /// What a chip takes of one TOSA op.
  struct TosaSupport {
    bool exists = true;
    /// The widths of its first operand. An empty list allows any.
    std::vector<int64_t> bits;
    /// Whether a 1x1 convolution is faster on one image than on a batch of
    /// single pixels.
    bool prefersImages = false;
    /// The factors of a resize. An empty list allows any.
    std::vector<int64_t> factors;
    std::optional<int64_t> maxStride, maxKernelHeight, maxKernelArea,
        maxKernelDepth, maxExtent;
  };
  /// By op name. It takes all that the standard allows of the other ops.
  std::map<std::string, TosaSupport, std::less<>> tosaOps;

  /// Whether its files hold weights in GGUF's formats, and no graph.
  bool hasOnlyFormats() const { return !formats.empty(); }

  const TosaSupport &getTosaOp(StringRef opName) const;
  /// Whether it has the TOSA op for operands of that width.
  bool hasTosaOp(StringRef opName, int64_t bits) const;

  /// Null if the op stays in float.
  const OpSupport *find(StringRef opName) const;
  /// Whether `type`, narrow or not, is among `allowed`.
  static bool allows(ArrayRef<QuantType> allowed, QuantType type);

  /// Whether `target` is a path rather than the name of a built-in one.
  static bool isFile(StringRef target);
  /// Takes either. Fails, with the nearest name, if there is no such target.
  static Expected<Target> load(StringRef target);
  /// Reads JSON or YAML. `file` names it in messages.
  static Expected<Target> parse(StringRef text, StringRef file);
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_TARGET_H
