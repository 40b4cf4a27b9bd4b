! The translation reports the cause, and then each op around it says that it has failed.
!
! RUN: rm -rf %t && status 1 irdump run -o %t -- flang -c -fopenmp %s -o %t.o 2>/dev/null
! RUN: FileCheck %s --input-file %t/report.txt --implicit-check-not='last error'
! CHECK: Message: not yet implemented: Unhandled clause reduction in omp.taskloop
! CHECK: Remark: 2 more errors followed this one
subroutine summed(s)
  integer :: s, i
  !$omp parallel
  !$omp taskloop reduction(+:s)
  do i = 1, 4
    s = s + i
  end do
  !$omp end parallel
end subroutine
