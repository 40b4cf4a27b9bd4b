// Preloaded into irdump, it takes from /proc/PID/status the lines that gVisor lacks. With
// $NO_PTRACE, ptrace is not implemented, as under qemu-user.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int irdump_open(const char *path, int flags, int mode) __asm__("open64");
int irdump_open(const char *path, int flags, int mode) {
  int real = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (real < 0 || fnmatch("/proc/*/status", path, 0))
    return real;
  int shortened = memfd_create("status", MFD_CLOEXEC);
  char line[4096];
  FILE *lines = fdopen(real, "r");
  while (fgets(line, sizeof line, lines))
    if (strncmp(line, "Sig", 3) && strncmp(line, "ShdPnd", 6))
      dprintf(shortened, "%s", line);
  fclose(lines);
  lseek(shortened, 0, SEEK_SET);
  return shortened;
}

long ptrace(int request, int tid, void *at, void *data) {
  static long (*real)(int, int, void *, void *);
  if (getenv("NO_PTRACE"))
    return errno = ENOSYS, -1;
  if (!real)
    real = dlsym(RTLD_NEXT, "ptrace");
  return real(request, tid, at, data);
}
