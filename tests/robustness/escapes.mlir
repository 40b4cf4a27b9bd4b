// Escapes and newlines in strings, op names, paths, arguments and symbols stay text in every
// command. Each would clear the screen and start a line with FORGED.

// RUN: rm -rf %t && mkdir %t
// RUN: bash %S/inputs/run-with-escapes %{fixture:tamper} %s %t > %t/all 2>&1
// RUN: not grep -aP '[\x00-\x08\x0b-\x1f\x7f]|^\s*FORGED' %t/all
// RUN: env LC_ALL=C not grep -aP '\xc2\x9b|\xe2\x80\xae' %t/all
// RUN: FileCheck %s < %t/all

// CHECK-LABEL: == ir
// CHECK: "t.op\1B[2J\0AFORGED"
// CHECK-LABEL: == roots
// CHECK: @root\1B[2J\0AFORGED
// CHECK-LABEL: == info
// CHECK: exe\1B[2J\0AFORGED
// CHECK-LABEL: == check
// CHECK: in @f\1B[2J\0AFORGED
// CHECK-LABEL: == stats
// CHECK: t.op\1B[2J\0AFORGED
// CHECK-LABEL: == crash
// CHECK: symbol\1B
// CHECK-LABEL: == tensor
// CHECK: npy\1B[2J\0AFORGED
module @"root\1B[2J\0AFORGED" {
  func.func @"f\1B[2J\0AFORGED"() {
    %0 = "t.gone\1B[2J\0AFORGED"() {tamper = "erase"} : () -> i32 loc("name\1B[2J\0AFORGED")
    "t.op\1B[2J\0AFORGED"(%0) {
      "key\1B[2J\0AFORGED" = "text\1B[2J\0AFORGED\C2\9B\E2\80\AE\0D",
      sym_name = "s\1B[2J\0AFORGED\C2\9B\E2\80\AE",
      reference = @"r\1B[2J\0AFORGED",
      dialect = #llvm.di_file<"a\1B[2J\0AFORGED" in "b">,
      test.global = dense<"d\1B[2J\0AFORGED"> : tensor<2x!t.text>
    } : (i32) -> () loc("file\1B[2J\0AFORGED":1:2)
    return
  }
} loc("file\1B[2J\0AFORGED":3:4)
