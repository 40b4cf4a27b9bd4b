! Flang's driver starts its front end, which gives up while it builds the IR: no pass is running,
! and no file holds any MLIR.
!
! RUN: rm -rf %t && status 1 irdump run -o %t -- flang -c -fopenmp %s -o %t.o 2>/dev/null
! RUN: FileCheck %s --input-file %t/report.txt
! CHECK: Message: {{.*}}not yet implemented
! CHECK: Source: {{.*}}flang.f90:[[# @LINE + 5]]
! CHECK: this is the IR as it stood
! CHECK: Replay: {{.*}} -fc1 {{.*}}flang.f90{{$}}
! RUN: grep -q 'sym_name = "_QPscoped"' %t/repro.mlir
subroutine scoped
  !$omp scope
  !$omp end scope
end
