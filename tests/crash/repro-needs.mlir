// A reproducer parses even if its blobs and unregistered dialects lie only in types and locations,
// or only a dialect knows of them.
//
// RUN: mkcore --at-op-stats %t.core mlir-opt --allow-unregistered-dialect %s
// RUN: irdump repro %t.core --root 0 | tee %t.mlir | FileCheck %s
// RUN: mlir-opt --run-reproducer --allow-unregistered-dialect %t.mlir -o /dev/null
// CHECK:     run it with --run-reproducer --allow-unregistered-dialect
// CHECK-DAG: in_encoding: "0x0100000001"
// CHECK-DAG: in_location: "0x0100000002"
// CHECK-DAG: of_dialect: "0x080000000300000000000000"

func.func private @g() attributes {x = #test.e1di64_elements<of_dialect> : tensor<1xi64>}
func.func private @f(!elsewhere.thing, tensor<4xf32, dense_resource<in_encoding> : tensor<1xi8>>)
    loc(fused<dense_resource<in_location> : tensor<1xi8>>["a":1:1])

{-#
  dialect_resources: {
    builtin: { in_encoding: "0x0100000001", in_location: "0x0100000002" },
    test: { of_dialect: "0x080000000300000000000000" }
  }
#-}
