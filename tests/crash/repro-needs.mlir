// A reproducer parses even if its blobs and unregistered dialects lie only in types and locations.
//
// RUN: mkcore --at-op-stats %t.core mlir-opt --allow-unregistered-dialect %s
// RUN: irdump repro %t.core | tee %t.mlir | FileCheck %s
// RUN: mlir-opt --run-reproducer --allow-unregistered-dialect %t.mlir -o /dev/null
// CHECK:     run it with --run-reproducer --allow-unregistered-dialect
// CHECK-DAG: in_encoding: "0x0100000001"
// CHECK-DAG: in_location: "0x0100000002"

func.func private @f(!elsewhere.thing, tensor<4xf32, dense_resource<in_encoding> : tensor<1xi8>>)
    loc(fused<dense_resource<in_location> : tensor<1xi8>>["a":1:1])

{-#
  dialect_resources: { builtin: { in_encoding: "0x0100000001", in_location: "0x0100000002" } }
#-}
