// RUN: quant-opt %s --configure="target=tosa max_tables=2" --share-tables -o %t.mlir 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: FileCheck %s < %t.mlir
// RUN: quant-opt %t.mlir --share-tables | diff - %t.mlir

// The two layers that are nearly alike share one.
// REMARK: remark: 3 layers share 2 tables
// CHECK:  net.tanh "a" {{.*}}net.shared_table = {{.*}}entries = [[TABLE:[^>]*>]]
// CHECK:  net.tanh "b" {{.*}}net.shared_table = {{.*}}entries = [[TABLE]]
// CHECK:  net.hard_swish "c"
// CHECK-NOT: [[TABLE]]

// RUN: quant-opt %t.mlir --quantize | FileCheck %s --check-prefix=TABLES
// TABLES:      net.constant dense_resource<a.entries>
// TABLES-NEXT: net.table "a"
// TABLES:      net.table "b"
// TABLES:      net.table "c"

// Without a budget it does nothing.
// RUN: quant-opt %s --configure=target=tosa --share-tables | FileCheck %s --check-prefix=NONE
// NONE:     net.last_step = "share-tables"
// NONE-NOT: net.shared_table

// A softmax needs no table, and so takes none of the budget.
// RUN: sed 's|^  return %8|  %9 = net.softmax %8 axis 0 : !t\n  return %9|' %s \
// RUN:   | quant-opt --configure="target=tosa max_tables=1" --share-tables 2>&1 | FileCheck %s --check-prefix=SOFTMAX
// SOFTMAX: 3 layers share 1 tables

!t = tensor<4xf32>
func.func @main(%x: !t, %y: !t, %z: !t) -> (!t, !t, !t) {
  %0 = net.observe %x range [-3.0, 3.0] : !t
  %1 = net.tanh "a" %0 : !t
  %2 = net.observe %1 range [-1.0, 1.0] : !t
  %3 = net.observe %y range [-3.1, 3.1] : !t
  %4 = net.tanh "b" %3 : !t
  %5 = net.observe %4 range [-1.0, 1.0] : !t
  %6 = net.observe %z range [-3.0, 9.0] : !t
  %7 = net.hard_swish "c" %6 : !t
  %8 = net.observe %7 range [-0.375, 9.0] : !t
  return %8, %2, %5 : !t, !t, !t
}
