// A float with no sign. The dense values are its zero, denormals, extremes and NaN.
"t.f8E5M3FNU"() {a = [1.0 : f8E5M3FNU, 0x00 : f8E5M3FNU, 0x01 : f8E5M3FNU, 0xFE : f8E5M3FNU, 0xFF : f8E5M3FNU],
                 b = dense<"0x0001020708203F40787C7F8081F8FEFF"> : tensor<16xf8E5M3FNU>} : () -> ()
