// Compiled by `irdump layouts` against a release's headers, so that the compiler
// describes each public class in DWARF. It is never run.
#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/IR/Operation.h"
#include "llvm/Config/llvm-config.h"
#if __has_include("mlir/IR/DialectResourceBlobManager.h")
#include "mlir/IR/DialectResourceBlobManager.h"
mlir::DialectResourceBlobManager::BlobEntry *blobEntry;
#endif

enum IrdumpProbe { llvmMajor = LLVM_VERSION_MAJOR } irdumpProbe;
