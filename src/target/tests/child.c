// A process whose memory the tests know. It prints the addresses of what it holds, then acts
// as argv[1] says.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

// Past the first page, which cores keep in order to identify the file.
static const char constant[3 * 4096] = {[8192] = 'c', 'o', 'n', 's', 't', VARIANT};
static char variable[16] = "initial";

static void *idle(void *unused) {
  for (;;)
    pause();
}

static void acknowledge(int signal) { write(1, "signal\n", 7); }

int main(int argc, char **argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  signal(SIGRTMIN, acknowledge);
  strcpy(variable, "changed");
  char *heap = strdup("on the heap");
  char *mapped = mmap(0, 4096, PROT_READ, MAP_PRIVATE, open("data", O_RDONLY), 0);
  char *sparse = mmap(0, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(sparse, 4 << 20, MADV_NOHUGEPAGE);
  strcpy(sparse + (3 << 20), "island");

  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_create(&thread, &small, idle, 0);

  // The parent of a vfork sleeps where ptrace cannot stop it.
  int stuck = !strcmp(argv[1], "stuck");
  if (stuck && vfork())
    return 0;
  dprintf(1, "%p %p %p %p %p\n", constant + 8192, variable, heap, mapped, sparse);
  int filtered = !strcmp(argv[1], "filtered"), unlinks = !strcmp(argv[1], "unlink");
  if (filtered)
    write(open("/proc/self/coredump_filter", O_WRONLY), argv[2], strlen(argv[2]));
  if (unlinks)
    unlink(argv[2]);
  if (!strcmp(argv[1], "crash") || filtered || unlinks)
    *(volatile int *)0x1234 = 0;
  for (char byte; read(0, &byte, 1) == 1;)
    write(1, "alive\n", 6);
  _exit(0);
}
