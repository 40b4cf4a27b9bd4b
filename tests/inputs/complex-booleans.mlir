// Releases up to 22 store each part in a byte, but print them as if they were packed bits.
"a.complex"() {
  splat = dense<(true, true)> : tensor<complex<i1>>,
  pairs = dense<[(false, true), (true, false), (true, true), (false, false), (true, true)]> : tensor<5xcomplex<i1>>
} : () -> ()
