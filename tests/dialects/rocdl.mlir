// RUN: compare --exact --check --mode default --mode custom %s

// RUN: mkcore --at-op-stats %t.core mlir-opt %s
// RUN: irdump %t.core | FileCheck %s
// CHECK: "llvm.func"() <{{.*}}function_type = !llvm.func<void (ptr<1>, f32)>
// CHECK: rocdl.flat_work_group_size = "64,256", rocdl.kernel,

// RUN: mkdir -p %t && mkcore %t.core %{fixture:driver} %s %t rocdl.reqd_work_group_size
// RUN: %gdb %{fixture:driver} %t.core -ex 'print *chosen_attribute' | FileCheck %s --check-prefix=GDB
// GDB: $1 = {{.*}}rocdl.reqd_work_group_size{{.*}} = array<i32: 64, 2, 1>

llvm.func @accumulate(%out: !llvm.ptr<1> {llvm.noalias}, %x: f32) attributes {
    rocdl.kernel,
    rocdl.flat_work_group_size = "64,256",
    rocdl.max_flat_work_group_size = 256 : index,
    rocdl.waves_per_eu = 2 : i32,
    rocdl.uniform_work_group_size = true,
    rocdl.unsafe_fp_atomics = true,
    rocdl.reqd_work_group_size = array<i32: 64, 2, 1>} {
  %lane = rocdl.workitem.id.x range <i32, 0, 64> : i32
  %slot = llvm.getelementptr inbounds %out[%lane] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
  %old = llvm.atomicrmw fadd %slot, %x syncscope("agent") monotonic : !llvm.ptr<1>, f32
  rocdl.barrier
  llvm.return
}
