//===- NetBase.td - The net dialect ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETBASE_TD
#define QUANTOPT_DIALECT_NET_IR_NETBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "quantopt/Dialect/Net/IR/NetInterfaces.td"

def Net_Dialect : Dialect {
  let name = "net";
  let cppNamespace = "::quantopt::net";
  let summary = "Neural networks, in float, quantized and integer form";
  let description = [{
    A network is a `func.func` of `net` ops on ranked tensors, with channels on
    axis 1. An op that computes is a *node*. The string after its mnemonic is
    its name, and `fused` lists the nodes that were merged into it.

    ```mlir
    %y = net.conv "stem" %x, %w, %b strides [2, 2] clamp [0.0, inf] fused ["relu"]
        : (tensor<?x3x9x9xf32>, tensor<8x3x3x3xf32>, tensor<8xf32>) -> tensor<?x8x4x4xf32>
    ```

    The same ops work on `!quant.uniform` elements, where they mean: dequantize
    the operands, compute, and quantize the result with ties to even. Unless an
    op says otherwise, its data operands and its result all have one plain
    element type, or are all quantized per tensor. An op that only moves or
    picks elements keeps the quantized type too.

    A result type may be less precise than what the operands imply, or more,
    but must not contradict it. Axes are never negative.

    | Attribute | On | Meaning |
    |---|---|---|
    | `net.version` | module | The version of this format. |
    | `net.samples` | module | Calibration samples, relative to the file. |
    | `net.source` | module | The model's path as it was typed, if reading the samples again needs the files beside it. |
    | `net.stage` | module | `configured`, `calibrated`, `quantized` or `integer`. |
    | `net.last_step` | module | The last pass between `--calibrate` and `--rewrite-quantized` that has run. |
    | `net.fit_weights` | module | `--rewrite-quantized` is to fit the weights to samples. |
    | `net.scale_groups` | module | What `--choose-scales` has chosen. |
    | `net.witnesses` | module | The hashes of the samples that the check runs, and their elements only if `statistics.keep_samples` is set. |
    | `net.random_ranges` | module | Its ranges come from random samples that nobody asked for, so it cannot be written as a runtime's file. |
    | `net.target` | module | The text of a target file. |
    | `net.config` | module, argument, node | The resolved configuration, or what a node overrides. |
    | `net.metadata` | module | The model's own key-value strings. |
    | `net.onnx` | module, argument, result, op | What the ONNX file said besides: its opset, doc strings, denotations, ports that are no tensors of numbers, and which operands have four bits. `--spell-for-runtime` adds hints that choose between equal ways to write the file. |
    | `net.gguf` | module | A GGUF file with all that the graph does not hold: the metadata and the tokenizer. |
    | `net.litert` | module, function, argument, result, op | What a `.tflite` file said besides: its description, metadata and packed files, the names of signatures and their tensors, and how an op that is no node of ours was written. |
    | `net.openers` | module | The tokens with which a decoder starts its own texts: `first`, `chat` and `code`. |
    | `net.source_bytes` | function | The bytes that its constants had before the clean-up. |
    | `net.entry` | function | It is the network that the passes work on, and that the attributes of its module describe. |
    | `net.parked` | function | The attributes that its module had when `entry` turned to another network. |
    | `net.wraps` | function | It gives the callers of the named network the signature that they were written for. |
    | `net.name` | argument, result, op of another dialect | The name that arrays and overrides are keyed by. |
    | `net.scale`, `net.zero_point`, `net.scale_axis` | argument, result | What plain integers stand for. With an axis, the first two are arrays. |
    | `net.dims` | argument, result | The declared extents: numbers or symbols. |
    | `net.backend` | node, callee | The back end that runs it, and all that it holds. |
    | `net.source_type` | op | The floats that it computed in, if `--configure` has turned the halves of its network into f32. |
    | `net.float_reason` | node | Why the node stays in float. |
    | `net.stack` | node | The tensor of a GGUF file that holds its weights with those of other experts, all in one format. |
    | `net.precision` | node | What `--choose-precision` has chosen for it. |
    | `net.placement` | node | How `--place-nodes` has decided to quantize it. |
    | `net.shared_table` | node | The table that `--share-tables` has given it. |
    | `net.adapter` | node | A multiplication that `--equalize-channels` has added. |
    | `net.dynamic` | `net.matmul`, `net.recurrent` | Version 2 had it in place of `net.round_dynamic`. Loading a file replaces it. |
    | `net.expand_weights`, `net.single_nodes` | module | Version 2 had them for what now follows from the target. Loading a file removes them. |
    | `net.sqnr` | node | The measured dB of its result: accumulated, and with only its own error. |
  }];
  let dependentDialects = ["::mlir::quant::QuantDialect",
                           "::mlir::func::FuncDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The newest version of the text and bytecode formats.
    static constexpr int64_t kVersion = 3;

  private:
    // One function for each family keeps the translation units small.
    void registerAttributes();
    void registerBinaryOps();
    void registerCompositeOps();
    void registerCoreOps();
    void registerEncodedOps();
    void registerIndexOps();
    void registerIntegerOps();
    void registerLinearOps();
    void registerNestedOps();
    void registerRecurrentOps();
    void registerShapeOps();
    void registerSignalOps();
    void registerSpatialOps();
    void registerUnaryOps();
  }];
}

def Net_Quantized : Type<CPred<"::quantopt::net::isQuantized($_self)">,
                         "quantized">;
def Net_Plain : Type<CPred<"::quantopt::net::isPlain($_self)">,
                     "float, integer or i1">;
def Net_Float : AnyTypeOf<[BF16, F16, F32, F64], "float">;

def Net_Tensor : RankedTensorOf<[Net_Plain, Net_Quantized]>;
def Net_PlainTensor : RankedTensorOf<[Net_Plain]>;
def Net_FloatTensor : RankedTensorOf<[Net_Float]>;
def Net_RealTensor : RankedTensorOf<[Net_Float, Net_Quantized]>;
def Net_QuantizedTensor : RankedTensorOf<[Net_Quantized]>;
def Net_IndexVector : 1DTensorOf<[I64]>;

def Net_Ints : OptionalAttr<DenseI64ArrayAttr>;
def Net_Axis : ConfinedAttr<I64Attr, [IntNonNegative]>;
def Net_Bounds : ConfinedAttr<DenseF32ArrayAttr, [
  AttrConstraint<CPred<"::quantopt::net::isValidClamp($_self)">,
                 "holding a minimum and a maximum, in order">]>;

class Net_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::quantopt::net";
}

// An op with this trait has the `Net_NameArguments`.
def Net_Named : Net_Trait<"Named">;
defvar Net_NameArguments = (ins
  OptionalAttr<StrAttr>:$node_name, OptionalAttr<StrArrayAttr>:$fused);

class Net_Op<string mnemonic, list<Trait> traits = []>
    : Op<Net_Dialect, mnemonic, traits # [NoMemoryEffect]>;

// A node is a named op with one result. Its assembly format is put together
// from the fields below.
class Net_Node<string mnemonic, list<Trait> traits = []>
    : Net_Op<mnemonic, [
        Net_Named, DeclareOpInterfaceMethods<Net_NodeOpInterface>] # traits> {
  dag nodeArguments = (ins);
  string operandFormat = "operands";
  // Each of these optional clauses is followed by `|`.
  string clauses = "";
  string typeFormat = "functional-type(operands, results)";

  let arguments = !con(nodeArguments, Net_NameArguments);
  let assemblyFormat = "($node_name^)? " # operandFormat # " oilist(" # clauses
      # " `fused` $fused) attr-dict `:` " # typeFormat;
}

defvar Net_ClampClause = "`clamp` custom<Bounds>($clamp) |";
defvar Net_UnaryTypes = "custom<UnaryTypes>(type($input), type($result))";

// These traits tell where the scale of a quantized result comes from: from its
// own statistics, from operand 0, or from what the op's `getScaleRule` says.
def Net_FreeScale : TraitList<[Net_QuantizableOpInterface]>;
def Net_SharedScale : TraitList<[Net_QuantizableOpInterface,
                                 Net_Trait<"SharedScale">]>;
def Net_ComputedScaleRule : DeclareOpInterfaceMethods<
    Net_QuantizableOpInterface, ["getScaleRule"]>;

// Without this trait, operands after the first are never quantized.
def Net_AllOperandsAreData : Net_Trait<"AllOperandsAreData">;

// The op is cheaper if its operands and its result all have one scale.
def Net_JoinsScales : Net_Trait<"JoinsScales">;

// Each element of the result is one of the operands', unchanged.
def Net_CopiesOperands : Net_Trait<"CopiesOperands">;

// The result has the very elements of operand 0, so one set of statistics
// serves both.
def Net_Rearranges : Net_Trait<"Rearranges">;

// `getVariant` is in Variants.cpp.
def Net_HasVariants : DeclareOpInterfaceMethods<Net_VariantOpInterface>;

// `getFragility` is in Fragility.cpp.
def Net_Fragile : DeclareOpInterfaceMethods<Net_FragileOpInterface>;

// The result grows with an extent, and so past any range that samples show.
def Net_Counts : Net_Trait<"Counts">;

// `getChannelLinks` is in ChannelLinks.cpp.
def Net_Equivariant : DeclareOpInterfaceMethods<Net_EquivariantOpInterface>;

// The op needs no cast for a quantized operand, as it ignores the elements.
def Net_ReadsShapeOnly : Net_Trait<"ReadsShapeOnly">;

#endif // QUANTOPT_DIALECT_NET_IR_NETBASE_TD
