# usage: questions.sh DRIVING_OPT
# Makes the traces and the pages that browse_questions.py opens, in the current folder.
set -eu
inputs=$(dirname "$0")
page() {
  name=$1
  shift
  irdump trace --patterns -o "$name.trace" -- mlir-opt -o /dev/null --mlir-disable-threading "$@"
  irdump html "$name.trace" -o "$name.html"
}
page layer "$inputs/layer.mlir" --canonicalize --cse --one-shot-bufferize=bufferize-function-boundaries \
  --convert-linalg-to-loops --convert-scf-to-cf --convert-to-llvm
page other "$inputs/layer.mlir" --canonicalize --cse --one-shot-bufferize=bufferize-function-boundaries \
  --convert-linalg-to-affine-loops --convert-scf-to-cf --symbol-dce
irdump html layer.trace other.trace -o pair.html
page calls "$inputs/calls.mlir" --inline=default-pipeline=
irdump trace -o again.trace -- "$1" --allow-unregistered-dialect --drive=how=again "$inputs/again.mlir"
irdump html again.trace -o again.html
irdump trace -o nested.trace -- mlir-opt "$inputs/../../../fixtures/crashes/async-pattern-null-type.mlir" \
  --composite-fixed-point-pass=pipeline=convert-async-to-llvm 2> /dev/null || test $? = 139
irdump html nested.trace -o nested.html
