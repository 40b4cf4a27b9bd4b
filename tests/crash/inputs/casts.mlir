module @outer {
  module @healthy {
    %0 = "x.source"() : () -> i8
    %1 = unrealized_conversion_cast %0 : i8 to i16 {width = 16}
    "x.sink"(%1) : (i16) -> ()
  }
  module @model {
    %0 = "x.source"() {weights = dense_resource<blob> : tensor<2xi8>} : () -> i8
    %1 = unrealized_conversion_cast %0 : i8 to i16 {width = 16}
    %2 = unrealized_conversion_cast %0 : i8 to i32 loc("model.py":12:3)
    %3 = unrealized_conversion_cast %0 : i8 to i64 {width = 64}
    "x.sink"(%1, %2, %3) : (i16, i32, i64) -> ()
  }
}

{-#
  dialect_resources: { builtin: { blob: "0x010000000102" } }
#-}
