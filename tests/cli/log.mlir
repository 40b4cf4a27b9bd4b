// The log says what was found, and only when it is asked for.

// RUN: mkcore --at-op-stats %t.core mlir-opt %s
// RUN: irdump %t.core 2>&1 > /dev/null | count 0
// RUN: irdump -v %t.core 2>&1 > /dev/null | FileCheck %s --implicit-check-not DEBUG
// RUN: env IRDUMP_LOG=debug irdump %t.core --custom 2>&1 > /dev/null | FileCheck %s --check-prefixes CHECK,MORE
// CHECK: INFO  irdump::{{.*}} is of MLIR {{[0-9]+}}{{.*}} assertions, in
// MORE: DEBUG irdump::{{.*}} Operation::print is at

// RUN: status 1 irdump %t.core --symbol mian 2>&1 | FileCheck %s --check-prefix NEAR
// NEAR: no op defines the symbol mian; {{.*}} did you mean main?
func.func private @main()
