// Does what a tracer could disturb, and prints what came of it. $HEALTHY says what.
//
// As a program, it loads a library in the middle. As a preloaded library, it has the whole of the
// compiler's `main` there.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int is(const char *mode) { return !strcmp(getenv("HEALTHY"), mode); }
static void say(const char *text) { dprintf(1, "%s\n", text); }
static void handle(int signal) { say("handled"); }

static void quiet(int signal) {}
static void load(void) { dlclose(dlopen("libresolv.so.2", RTLD_NOW)); }

static void mask(int how, int signal) {
  sigset_t set;
  sigemptyset(&set);
  signal ? sigaddset(&set, signal) : sigfillset(&set);
  sigprocmask(how, &set, 0);
}

static void show_sigtrap(void) {
  char line[256];
  FILE *status = fopen("/proc/thread-self/status", "r");
  while (fgets(line, sizeof line, status))
    if (!strncmp(line, "Sig", 3) && line[3] != 'Q')
      dprintf(1, "%.6s %llx\n", line, strtoull(line + 7, 0, 16) >> (SIGTRAP - 1) & 1);
}

static void *wait_long(void *milliseconds) {
  struct epoll_event event;
  int result = epoll_wait(epoll_create1(0), &event, 1, (long)milliseconds);
  dprintf(1, "epoll_wait %d %s\n", result, result < 0 ? strerror(errno) : "");
  return 0;
}

static void tick(int microseconds) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, 0);
}

static void suspend(int number) {
  say("suspending");
  signal(SIGTSTP, SIG_DFL);
  mask(SIG_UNBLOCK, SIGTSTP);
  raise(SIGTSTP);
  say("resumed");
  _exit(0);
}

static void await_end_of(pid_t pid) {
  while (kill(pid, 0) == 0)
    usleep(10000);
}

__attribute__((constructor)) static void before(void) {
  if (is("blocked") || is("pending"))
    signal(SIGTRAP, handle), mask(SIG_BLOCK, 0);
  if (is("pending"))
    raise(SIGTRAP);
  if (is("blocked-alone"))
    mask(SIG_BLOCK, SIGTRAP);
  if (is("ignored"))
    signal(SIGTRAP, SIG_IGN);
  if (is("waiting-thread"))
    pthread_create(&(pthread_t){0}, 0, wait_long, (void *)-1);
  if (is("closed"))
    prctl(PR_SET_DUMPABLE, 0);
}

__attribute__((destructor)) static void after(void) {
  if (is("blocked") || is("pending") || is("blocked-alone") || is("ignored"))
    show_sigtrap();
  if (is("pending"))
    signal(SIGTRAP, handle);
  if (is("pending") || is("blocked"))
    mask(SIG_UNBLOCK, 0);
  if (is("ignored"))
    signal(SIGTRAP, SIG_IGN), load(), raise(SIGTRAP);
  if (is("daemon") || is("daemon-fork")) {
    pid_t irdump = atoi(getenv("OUTERMOST"));
    int ready[2];
    pipe(ready);
    if (!fork()) {
      prctl(PR_SET_DUMPABLE, 0);
      if (is("daemon-fork") && fork())
        _exit(0);
      close(ready[1]);
      await_end_of(irdump);
      load();
      signal(SIGUSR1, handle);
      say("daemon survived");
      _exit(0);
    }
    close(ready[1]);
    read(ready[0], ready, 1);
  }
  say("survived");
}

int main(void) {
  load();
  if (is("child-ends")) {
    if (!fork())
      usleep(50000), _exit(0);
    wait_long((void *)300);
  }
  if (is("ignored-ticks")) {
    signal(SIGALRM, SIG_IGN), tick(20000);
    wait_long((void *)200);
    sigset_t none;
    sigemptyset(&none);
    sigtimedwait(&none, 0, &(struct timespec){0, 100000000});
    say(strerror(errno));
  }
  if (is("handled-tick")) {
    signal(SIGALRM, quiet), tick(20000);
    wait_long((void *)-1);
    tick(0);
  }
  if (is("loads-under-fire")) {
    signal(SIGALRM, quiet), tick(300);
    for (int i = 0; i < 100; i++)
      load();
    tick(0);
  }
  if (is("waiting-for-ever"))
    say("ready"), wait_long((void *)-1);
  if (is("suspends")) {
    signal(SIGTSTP, suspend);
    say("ready");
    for (;;)
      pause();
  }
}
