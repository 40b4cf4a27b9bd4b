// With --custom, a crashing printer costs the custom form of as little as it can.

// RUN: mkcore %t.core %{fixture:npu-opt} --die %s
// RUN: status 3 irdump %t.core --custom | FileCheck %s

// CHECK: func.func private @before(!npu.tile<2x2, f32>)
func.func private @before(!npu.tile<2x2, f32>)
// CHECK: // {{.*}}generic
// CHECK: npu.note = <<{{.*}}>>
func.func private @broken() attributes {npu.note = #npu.hostile<crash "">}
// CHECK: func.func private @after(!npu.tile<4x4, f32>)
func.func private @after(!npu.tile<4x4, f32>)
