// RUN: quant-opt %s --net-cut=outputs=middle | FileCheck %s --check-prefix=HEAD
// RUN: quant-opt %s --net-cut=inputs=middle | FileCheck %s --check-prefix=TAIL
// RUN: quant-opt %s --net-cut="inputs=x outputs=y" | FileCheck %s --check-prefix=WHOLE
// RUN: not quant-opt %s --net-cut=outputs=midle 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not quant-opt %s --net-cut="inputs=middle outputs=first" 2>&1 | FileCheck %s --check-prefix=UNREAD

// HEAD:      -> (tensor<2xf32> {net.name = "middle"})
// HEAD:      %[[LAST:.*]] = net.exp "middle"
// HEAD-NEXT: return %[[LAST]]

// TAIL:      @main(%arg0: tensor<2xf32> {net.name = "middle"})
// TAIL-NEXT: net.tanh "last" %arg0

// WHOLE:      net.abs "first" %arg0
// WHOLE-NEXT: net.exp
// WHOLE-NEXT: net.tanh

// UNKNOWN: 'outputs': no tensor is named 'midle'{{.*}}'middle'
// UNREAD:  'inputs': no output depends on 'middle'
!t = tensor<2xf32>
func.func @main(%x: !t {net.name = "x"}) -> (!t {net.name = "y"}) {
  %0 = net.abs "first" %x : !t
  %1 = net.exp "middle" %0 : !t
  %2 = net.tanh "last" %1 : !t
  return %2 : !t
}
