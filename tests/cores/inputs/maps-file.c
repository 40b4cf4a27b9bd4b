// Maps a file and aborts. With a second argument, its core lacks the first pages of its libraries.

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int f(void);

int main(int count, char **words) {
  mmap(0, 1, PROT_READ, MAP_PRIVATE, open(words[1], O_RDONLY), 0);
  if (count > 2)
    write(open("/proc/self/coredump_filter", O_WRONLY), "3", 1);
  f();
  abort();
}
