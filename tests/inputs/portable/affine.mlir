// Affine expressions: precedence, and the spellings of negation and subtraction.
"t.shapes"() {a = affine_map<() -> ()>, b = affine_map<(i) -> ()>, c = affine_map<()[s, t] -> (t, 0, -1)>,
              d = affine_map<(i, j) -> (i, j)>} : () -> ()
"t.negation"() {a = affine_map<(i, j)[s] -> (-i, i - j, i - 1, -i - j, i - j * 2, i * -3, -i + 5, i - (j + s),
                                             -(i + j), i - (j + s) * 3, i - j * s, (-i) floordiv 2,
                                             -(i floordiv 2), i - j mod 3, i - (j mod 3) * 2)>} : () -> ()
"t.precedence"() {a = affine_map<(i, j)[s, t] -> ((i + j) * 2, (i + j) floordiv 3, (i * 3) mod 5, i * s * t,
                                                  i * (s + t), i floordiv (s * 2), (i ceildiv 2) ceildiv s,
                                                  (i mod 7) * s, i mod (s floordiv t), i + (j + s * t),
                                                  (i + 1) mod s + j ceildiv 4, s * i, i floordiv -2)>} : () -> ()
"t.extremes"() {a = affine_map<(i, j) -> (i + 9223372036854775807, i - 9223372036854775807,
                                          i - j * 9223372036854775807)>} : () -> ()
"t.sets"() {a = affine_set<() : (0 == 0)>, b = affine_set<(i) : (1 == 0)>, c = affine_set<()[s] : (s >= 0)>,
            d = affine_set<(i, j)[s] : (i - j >= 0, -i + s - 1 >= 0, (i + j) mod 2 == 0)>} : () -> ()
