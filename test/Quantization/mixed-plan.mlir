// RUN: split-file %s %t

// The repair picks the one layer whose weights 2 bits cannot hold.
// RUN: quant-opt %t/chain.mlir --configure="weight_bits=2 repair=true strict cross_layer=false" \
// RUN:   --calibrate=data=%example/calibration.npz --choose-precision 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PICK --implicit-check-not='#net.precision'

// PICK: remark: repaired 'fragile' with more bits
// PICK: net.matmul "fragile" {{.*}}#net.precision<quantized, weight_bits = 8>

// Only the wide layer saves more time on integers than its results cost, so the casts stand around it alone.
// RUN: quant-opt %t/sizes.mlir --configure="goal.speed target=%t/chip.yaml" --quantize | FileCheck %s --check-prefix=MIX

// MIX:      %[[SMALL:.*]] = net.decode {{.*}} <int8_narrow
// MIX:      %[[FLOATS:.*]] = net.matmul "narrow" %arg0, %[[SMALL]] {{.*}} -> tensor<1x64xf32>
// MIX:      %[[BYTES:.*]] = net.quantize %[[FLOATS]]
// MIX:      %[[SUMS:.*]] = net.matmul "wide" %[[BYTES]], {{.*}} (tensor<1x64x!quant.uniform<u8{{.*}}, tensor<64x64x!weights>) -> tensor<1x64xf32>
// MIX-NEXT: return %[[SUMS]]

//--- chain.mlir
!t = tensor<392x2xf32>
!w = tensor<2x2xf32>
func.func @main(%image: tensor<1x1x28x28xf32>) -> !t {
  %shape = net.constant dense<[392, 2]> : tensor<2xi64>
  %x = net.reshape %image, %shape : (tensor<1x1x28x28xf32>, tensor<2xi64>) -> !t
  %exact = net.constant dense<[[1.0, 0.0], [0.0, -1.0]]> : !w
  %uneven = net.constant dense<[[1.0, 0.4], [0.5, -1.0]]> : !w
  %other = net.constant dense<[[1.0, 1.0], [-1.0, 1.0]]> : !w
  %0 = net.matmul "first" %x, %exact : (!t, !w) -> !t
  %1 = net.matmul "fragile" %0, %uneven : (!t, !w) -> !t
  %2 = net.matmul "last" %1, %other : (!t, !w) -> !t
  return %2 : !t
}

//--- chip.yaml
ops: {matmul: {float_result: allowed}}
weights: {expand_at_load: true}
costs:
  vnni: {float_matmul: 4, integer_matmul: 1, integer_result: 50}

//--- sizes.mlir
!t = tensor<1x64xf32>
func.func @main(%x: tensor<1x2xf32>) -> !t {
  %x_ = net.observe %x range [-1.0, 1.0] : tensor<1x2xf32>
  %v = net.constant dense<0.5> : tensor<2x64xf32>
  %0 = net.matmul "narrow" %x_, %v : (tensor<1x2xf32>, tensor<2x64xf32>) -> !t
  %seen0 = net.observe %0 range [-1.0, 1.0] : !t
  %w = net.constant dense<0.25> : tensor<64x64xf32>
  %1 = net.matmul "wide" %seen0, %w : (!t, tensor<64x64xf32>) -> !t
  %seen1 = net.observe %1 range [-16.0, 16.0] : !t
  return %seen1 : !t
}
