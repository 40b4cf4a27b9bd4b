! Flang fails while it translates. `mlir-translate` repeats that with the flag for the same
! translation; a tool that cannot is no evidence against the reproducer.
!
! DEFINE: %{flang} = flang -c -fopenmp %s -o %t.o
! RUN: rm -rf %t
! RUN: status 1 irdump run -o %t --opt mlir-translate -- %{flang} 2>/dev/null
! RUN: status 1 irdump run -o %t --opt fir-opt -- %{flang} 2>/dev/null
! RUN: cat %t/1/report.txt %t/2/report.txt | FileCheck %s --implicit-check-not 'no file holds'
! CHECK: Repro: verified
! CHECK: Replay: mlir-translate --mlir-to-llvmir {{.*}}/1/repro.mlir
! CHECK: Repro: not verified: it could not be tried
! CHECK: name a tool that has --mlir-to-llvmir
subroutine product_to_ten(p)
  integer :: p, i
  !$omp taskloop reduction(*:p)
  do i = 1, 10
    p = p * i
  end do
end
