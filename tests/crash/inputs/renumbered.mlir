// The custom form numbers the values of each module afresh, and the generic form goes on counting.
module @outer {
  %a = "x.source"() : () -> i8
  %b = "x.source"() : () -> i8
  module {
    %0 = "x.source"() : () -> i8
    %1 = unrealized_conversion_cast %0 : i8 to i32
    "x.sink"(%1) : (i32) -> ()
  }
  module {
    %0 = "x.source"() : () -> i8
  }
}
