// Properties whose slots do not pair off with the op's attribute names are exact by default,
// and marked rather than misnamed by the decoder alone.
//
// RUN: compare --opt %{fixture:npu-opt} --exact --mode default %s
// RUN: compare --opt %{fixture:npu-opt} --mode no-exec %s

func.func @slots(%x: tensor<4xf32>) {
  npu.scale %x by 2.0 : tensor<4xf32>
  npu.scale %x by 3.0 : tensor<4xf32>
  npu.pad {high = 1 : i32}
  npu.pad {high = 2 : i32}
  npu.pad {low = 1 : i32}
  npu.pad {high = 1 : i32, low = 1 : i32}
  npu.pad {high = 2 : i32, low = 1 : i32}
  npu.pad {fill = 0.0 : f32, high = 3 : i32}
  npu.pad
  return
}
