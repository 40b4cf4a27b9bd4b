// What lies after an old VectorTypeStorage must not prove the layout of a newer one.

// RUN: mkdir -p %t && strip -g -o %t/driver %{fixture:driver@15} && mkcore %t.core %t/driver %s %t
// RUN: env PYTHONPATH=%{package} python3 %S/inputs/stale_padding.py %t.core
// RUN: irdump %t.core --no-exec --layouts %{root}/src/layout/data/mlir-17.toml | FileCheck %s

// CHECK: "t.op"() : () -> vector<7xi1>
%0 = "t.op"() : () -> vector<7xi1>
