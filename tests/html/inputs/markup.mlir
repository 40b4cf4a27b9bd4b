// Every kind of name and string holds HTML, or would end a script.
func.func @"<img src=x onerror=alert(1)>"(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %same = arith.addi %x, %zero : i32 loc("</script><script>alert(2)</script>":1:2)
  %made = "<b>.<svg onload=alert(3)>"(%same) {"<i>" = "</script><!-- &amp; <script>alert(4)//"} : (i32) -> i32
  return %made : i32
}
