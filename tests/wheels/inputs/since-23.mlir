// What trunk added or changed after release 22: the token type, unpacked i1, no splat flag.
"t.token"() {a = token, b = (token) -> token, c = tuple<token, i1>} : () -> token
"t.bits"() {a = dense<[true, false, true, true, false, false, true, false, true]> : tensor<9xi1>,
            b = dense<true> : tensor<9xi1>, c = dense<[false]> : tensor<1xi1>, d = dense<> : tensor<0xi1>} : () -> ()
"t.splats"() {a = dense<[7, 7]> : tensor<2xi8>, b = dense<"s"> : tensor<3x!t.s>, c = dense<["s", "s"]> : tensor<2x!t.s>,
              d = dense<1.5> : tensor<0xf32>, e = dense<1.5> : tensor<4xtf32>, f = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xtf32>} : () -> ()
"t.regions"() ({ "t.a"() : () -> () }, {}, { ^bb0(%x: i1): "t.b"(%x) : (i1) -> () }) : () -> ()
