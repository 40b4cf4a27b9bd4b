// The narrow float types. The dense values are each one's zeros, denormals, extremes and NaNs.
"t.f4E2M1FN"() {a = 1.0 : f4E2M1FN, b = 0xF : f4E2M1FN, c = dense<"0x0001020304060708090E0F"> : tensor<11xf4E2M1FN>} : () -> ()
"t.f6E2M3FN"() {a = 1.0 : f6E2M3FN, b = 0x3F : f6E2M3FN, c = dense<"0x00010203080F101C1E1F20213E3F"> : tensor<14xf6E2M3FN>} : () -> ()
"t.f6E3M2FN"() {a = 1.0 : f6E3M2FN, b = 0x3F : f6E3M2FN, c = dense<"0x00010203080F101C1E1F20213E3F"> : tensor<14xf6E3M2FN>} : () -> ()
"t.f8E5M2"() {a = 1.0 : f8E5M2, b = 0xFF : f8E5M2, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E5M2>} : () -> ()
"t.f8E4M3"() {a = 1.0 : f8E4M3, b = 0xFF : f8E4M3, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E4M3>} : () -> ()
"t.f8E4M3FN"() {a = 1.0 : f8E4M3FN, b = 0xFF : f8E4M3FN, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E4M3FN>} : () -> ()
"t.f8E5M2FNUZ"() {a = 1.0 : f8E5M2FNUZ, b = 0xFF : f8E5M2FNUZ, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E5M2FNUZ>} : () -> ()
"t.f8E4M3FNUZ"() {a = 1.0 : f8E4M3FNUZ, b = 0xFF : f8E4M3FNUZ, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E4M3FNUZ>} : () -> ()
"t.f8E4M3B11FNUZ"() {a = 1.0 : f8E4M3B11FNUZ, b = 0xFF : f8E4M3B11FNUZ, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E4M3B11FNUZ>} : () -> ()
"t.f8E3M4"() {a = 1.0 : f8E3M4, b = 0xFF : f8E3M4, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E3M4>} : () -> ()
"t.f8E8M0FNU"() {a = 1.0 : f8E8M0FNU, b = 0xFF : f8E8M0FNU, c = dense<"0x000102203F40787C7E7F8081FEFF"> : tensor<14xf8E8M0FNU>} : () -> ()
"t.tf32"() {a = [0.1 : tf32, -0.0 : tf32, 0x00001 : tf32, 0x3FC00 : tf32, 0x3FE00 : tf32],
            b = dense<[1.0, -2.5]> : tensor<2xtf32>} : () -> ()
