// A program for the sandbox's tests to call into. It dies inside malloc, with a corrupt heap
// and with its locks held by another thread.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void Emit(void *, const void *, size_t);
enum { PAGE = 4096, BIG = 24 << 20 };

static const char *path;
static char *greeting, *at_edge, *undumped;
static long *big;
static long counter = 40;
static __thread long per_thread;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t locked, never;

// Honest work.

long count(void) { return ++counter; }
long read_thread_local(void) { return per_thread; }

// Calls functions that the dynamic linker has not bound yet.
void greet(Emit *emit, long number) {
  char *text;
  int len = asprintf(&text, "%s %ld", greeting, number);
  fprintf(stderr, "a printer's logging\n");
  emit(0, text, len);
  free(text);
}

long sum_big(void) {
  long sum = 0;
  for (size_t i = 0; i < BIG / sizeof *big; i++)
    sum += big[i];
  return sum;
}

long take_locks(void) {
  return pthread_mutex_lock(&mutex) | pthread_rwlock_wrlock(&rwlock);
}

// Allocates far more than the limit in all, but little at once. Returns the faults found.
long churn(void) {
  long faults = 0;
  for (size_t i = 1; i <= 4000; i++) {
    char *zeros = calloc(i, 3), *large = malloc(1 << 20);
    void *aligned;
    faults += posix_memalign(&aligned, 16 << i % 9, i) || (uintptr_t)aligned % (16 << i % 9);
    faults += zeros[0] || zeros[3 * i - 1];
    memset(zeros, 7, 3 * i);
    memset(aligned, 9, i);
    zeros = realloc(zeros, 9 * i);
    faults += zeros[0] != 7 || zeros[3 * i - 1] != 7;
    free(zeros), free(large), free(aligned);
  }
  return faults;
}

// The block ends where the mapping does, as a large one from malloc may.
void grow_old_block(Emit *emit) { emit(0, realloc(at_edge, 1 << 20), 4); }

// Returns the faults found. In the core, strnlen starts with an illegal instruction, as it does
// on a processor that lacks the extensions of the one that made the core.
long use_strings(void) {
  char text[16], *abc = "abc";
  *(char *)mempcpy(memset(text, 'x', sizeof text), abc, 3) = 0;
  memmove(text + 1, text, 4), memmove(text, text + 1, 2);
  return (strnlen(text, 2) != 2) + (strlen(text) != 4) + !!strcmp(text, "abbc") +
         (strcmp(text, abc) >= 0) + (strcmp(abc, "ab") <= 0) + !!strncmp(text, abc, 2) +
         (memcmp("\xff", abc, 1) <= 0) + (memchr(text, 'b', 4) != text + 1) +
         !!memchr(text, 'c', 3) + (strchr(text, 0) != text + 4) + !!strchr(text, 'x') +
         (strchrnul(text, 'x') != text + 4);
}

static void spoil_strnlen(void) {
  char *code = dlsym(RTLD_DEFAULT, "strnlen");
  mprotect(code - (uintptr_t)code % PAGE, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy(code, "\x0f\x0b", 2);
}

// Too short for a jump, with a neighbour that one would overwrite.
long tiny(void), after_tiny(void);
__asm__(".text\n.globl tiny, after_tiny\n.type tiny,@function\n.type after_tiny,@function\n"
        "tiny: mov $1, %eax\nret\n.size tiny, .-tiny\n"
        "after_tiny: mov $2, %eax\nret\n.size after_tiny, .-after_tiny\n");

// What must be stopped.

long create_file(void) { return open(path, O_CREAT | O_WRONLY, 0600); }
long start_process(void) { return syscall(SYS_fork); }
long probe_process(long pid) { return kill(pid, 0); }
long error_of_call(long number) { return syscall(number) == -1 ? errno : 0; }
long x32_call(void) { return syscall(0x40000000 | SYS_getpid); }

long connect_to(long port) {
  struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof to);
}

long i386_call(void) {
  long result = 20; // getpid
  __asm__ volatile("int $0x80" : "+a"(result));
  return result;
}

void spin(void) {
  for (;;) {
  }
}

void allocate_forever(void) {
  for (;;)
    *(char *)malloc(1 << 20) = 1;
}

// Goes around the stand-in allocator. Returns how many MiB it got.
long map_forever(void) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  long got = 0;
  while (mmap((void *)((1L << 40) + (got << 20)), 1 << 20, PROT_READ | PROT_WRITE, flags, -1, 0) !=
         MAP_FAILED)
    got++;
  return got;
}

void flood(Emit *emit) {
  for (;;)
    emit(0, big, 1 << 16);
}

void send_words(long first, long second) {
  long frame[8] = {first, second};
  send(0, frame, sizeof frame, 0);
  spin();
}

void wait_for_parent(void) { recv(0, &counter, 1, 0); }
void wait_for_thread(void) { sem_wait(&never); }
long read_at(long *address) { return *address; }
long read_undumped(void) { return *undumped; }
long recurse(long depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }
long divide(long by) { return counter / by; }
void fail_assertion(void) { assert(!counter); }

static void *hold_locks(void *unused) {
  take_locks();
  sem_post(&locked);
  wait_for_thread();
  return unused;
}

// The kernel leaves a sanitizer's terabytes out of a core, but gdb would write them.
__attribute__((no_sanitize_address)) static void die_without_reservations(void) {
  size_t ranges[512][2], found = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (found < 512 && fscanf(maps, "%zx-%zx%*[^\n]", &ranges[found][0], &ranges[found][1]) == 2)
    found += ranges[found][1] - ranges[found][0] > 2 * BIG;
  while (found--)
    syscall(SYS_munmap, ranges[found][0], ranges[found][1] - ranges[found][0]);
  __builtin_trap();
}

int main(int argc, char **argv) {
  path = argv[argc - 1];
  per_thread = 77;
  greeting = strdup("hello");
  big = malloc(BIG);
  for (size_t i = 0; i < BIG / sizeof *big; i++)
    big[i] = i;

  char *pages = mmap(0, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  at_edge = memcpy(pages + PAGE - 4, "edge", 4);
  munmap(pages + PAGE, PAGE);
  undumped = memset(pages + 2 * PAGE, 1, PAGE);
  madvise(undumped, PAGE, MADV_DONTDUMP);

  pthread_t thread;
  sem_init(&locked, 0, 0), sem_init(&never, 0, 0);
  pthread_create(&thread, 0, hold_locks, 0);
  sem_wait(&locked);

#ifdef __SANITIZE_ADDRESS__
  die_without_reservations();
#else
  spoil_strnlen();
  // Overwrites the size of the top chunk.
  char *volatile block = malloc(5000);
  memset(block, 0xff, 5100);
  block = malloc(5000);
#endif
  abort();
}
