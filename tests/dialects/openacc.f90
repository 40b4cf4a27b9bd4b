! bbc writes the generic form, as fir-opt cannot parse this acc.loop's custom one.
! RUN: mkdir -p %t
! RUN: bbc -fopenacc -emit-hlfir --mlir-print-op-generic -module %t %s -o %t/physics.mlir
! RUN: compare --opt fir-opt --exact --check --mode default --mode custom %t/physics.mlir

! RUN: mkcore --at-op-stats %t.core fir-opt %t/physics.mlir
! RUN: irdump %t.core | FileCheck %s
! CHECK-DAG: "acc.routine"() {{.*}}seq = [#acc.device_type<none>]
! CHECK-DAG: "acc.data"(
! CHECK-DAG: "acc.parallel"({{.*}}[#acc.device_type<nvidia>]
! CHECK-DAG: "acc.loop"({{.*}}vector = [#acc.device_type<radeon>]
! CHECK-DAG: "hlfir.transpose"({{.*}}(!fir.box<!fir.heap<!fir.array<?x?xf32>>>) -> !hlfir.expr<?x?xf32>

module physics
  type :: particle
    real :: position(3)
    character(len=8) :: label
  end type
contains
  real function damp(x)
    !$acc routine seq
    real, intent(in) :: x
    damp = 0.5 * x
  end function

  subroutine step(field, swarm, n, total)
    real, allocatable :: field(:, :)
    type(particle), pointer :: swarm(:)
    integer :: n, i
    real :: total
    !$acc data copy(field) copyin(swarm)
    !$acc parallel num_gangs(8) device_type(nvidia) vector_length(128) async(1)
    !$acc loop gang reduction(+:total) device_type(radeon) vector
    do i = 1, n
      total = total + damp(field(i, 1)) * swarm(i)%position(2)
    end do
    !$acc end parallel
    !$acc end data
    field = transpose(field) + 1.0
  end subroutine
end module
