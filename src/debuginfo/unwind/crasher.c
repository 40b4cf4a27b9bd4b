// Dies in the way that argv[1] names, below main -> outer -> middle -> inner.
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define FRAME __attribute__((noinline, noclone))
// Keeps the call before it from being a tail call.
#define AFTER __asm__ volatile("" ::: "memory")

#ifdef __x86_64__
#define KEPT "r15"
#else
#define KEPT "x28"
#endif

static const char *mode;
static void (*volatile nowhere)(void);
static int *volatile bad = (int *)0x1234;
static int is(const char *name) { return !strcmp(mode, name); }

FRAME void handler(int signal) {
  raise(signal);
  AFTER;
}

FRAME void faulty_handler(int signal) {
  struct sigaction action = {.sa_handler = handler};
  action.sa_flags = SA_NODEFER | SA_RESETHAND | SA_SIGINFO;
  sigaction(SIGSEGV, &action, 0);
  bad[1] = 0;
  AFTER;
}

FRAME void recurse(void) {
  if (mode)
    recurse();
  AFTER;
}

static inline __attribute__((always_inline)) void store(void) {
  *bad = 1; // the faulting line
}

FRAME void inner(void) {
  if (is("null"))
    nowhere();
  else if (is("abort"))
    abort();
  else if (is("overflow"))
    recurse();
  else if (is("smash"))
    memset(__builtin_frame_address(0), 'A', 64);
  store(); // the inlined call
  AFTER;
}

// An aligned and a variable-sized local together need a DWARF expression on x86-64.
FRAME void middle(int size) {
  _Alignas(64) char aligned[64];
  char variable[size];
  register long kept __asm__(KEPT) = 2;
  __asm__ volatile("" : "+r"(kept) : "r"(aligned), "r"(variable));
  inner();
  __asm__ volatile("" : : "r"(kept));
}

FRAME void outer(int size) {
  register long kept __asm__(KEPT) = 0x5eed;
  __asm__ volatile("" : "+r"(kept));
  middle(size);
  __asm__ volatile("" : : "r"(kept));
}

int main(int argc, char **argv) {
  mode = argv[1];
  setrlimit(RLIMIT_STACK, &(struct rlimit){2 << 20, 2 << 20});
  sigaltstack(&(stack_t){.ss_sp = calloc(1, 1 << 16), .ss_size = 1 << 16}, 0);
  struct sigaction action = {.sa_handler = is("nested") ? faulty_handler : handler};
  action.sa_flags = SA_NODEFER | SA_RESETHAND | SA_ONSTACK | (is("plain") ? 0 : SA_SIGINFO);
  if (!is("unhandled")) {
    sigaction(SIGSEGV, &action, 0);
    sigaction(SIGABRT, &action, 0);
  }
  if (is("timer")) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = outer, .sa_flags = SA_SIGINFO}, 0);
    raise(SIGALRM);
  }
  outer(argc);
  return 0;
}
