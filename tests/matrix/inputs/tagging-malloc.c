// Preloaded on AArch64, this gives each allocation a tag in its top byte, as HWASan and MTE do.

#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

// System calls refuse tagged pointers unless they are told to expect them.
__attribute__((constructor)) static void allow_tags(void) {
  prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0);
}

static void *tagged(void *at) {
  static uintptr_t count;
  return at ? (void *)((uintptr_t)at | (++count % 255 + 1) << 56) : at;
}

static void *plain(void *at) { return (void *)((uintptr_t)at << 8 >> 8); }

void *malloc(size_t size) { return tagged(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return tagged(__libc_calloc(count, size)); }
void *realloc(void *at, size_t size) { return tagged(__libc_realloc(plain(at), size)); }
void *aligned_alloc(size_t unit, size_t size) { return tagged(__libc_memalign(unit, size)); }
void free(void *at) { __libc_free(plain(at)); }
