// A constant of over 2 GiB is streamed: as text, and as a NumPy file. It is 1, zeros, and 2.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: within 100 irdump print %t.core chosen_op | cksum | FileCheck %s --check-prefix=TEXT
// RUN: within 100 irdump %t.core --elide 16 | FileCheck %s --check-prefix=ELIDED
// RUN: within 100 irdump stats %t.core | FileCheck %s --check-prefix=STATS
// RUN: within 100 irdump tensor %t.core chosen_op -o /dev/stdout | cksum | FileCheck %s --check-prefix=NPY
// RUN: rm %t.core

// TEXT: 1470984103 4294967438
// ELIDED: value = dense_resource<__elided__> : tensor<2147483664xi8>
// STATS: 2.00 GiB dense tensor<2147483664xi8>
// NPY: 3278357188 2147483792
"t.weights"() {tamper = "huge-constant", test.global} : () -> ()
