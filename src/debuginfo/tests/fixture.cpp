// Compiled twice, the second time with -DSECOND, and linked into one program that crashes.

namespace ns {
inline namespace v1 {
template <class T, unsigned N> struct Vec {
  struct Header { T *begin; unsigned size; } header;
  T items[N];
};
} // namespace v1

template <class... Ts> struct Pack { int count; };
enum class Color : signed char { Red = -1, Green = 100 };
enum Wide : unsigned long { Top = 1UL << 63 };
template <Color C, bool B, int I> struct Tagged { char tag; };

struct Base { long id; };
struct Mixin { int weight; };
struct Hidden;
typedef const volatile unsigned short Count;

struct Node : Base, Mixin {
  unsigned low : 3;
  int middle : 7;
  unsigned long high : 40;
  Count count = 0;
  Color color;
  bool flag;
  char letter;
  double ratio;
  short grid[2][3];
  union { void *opaque; Node *next; };
  Hidden *hidden;
  Vec<const char *, 2> names;
  Pack<unsigned long, void, Vec<long, 1> *, int (*)(const Base &, ...)> pack;
  Tagged<Color::Green, true, -3> tagged;
  Wide wide;
  struct Inner;
  static int instances;
};
struct Node::Inner { char pad; int value; };

struct __attribute__((packed)) Packed { char pad : 7; unsigned across : 30; };
struct Diamond : virtual Base { int own; };
} // namespace ns

#ifdef SECOND

struct ns::Hidden { int a, secret; };
namespace { struct Clash { long b, a; }; }
Clash other_clash;
ns::Hidden hidden = {1, 2};
ns::Node other_node;
void *second() { return &other_clash; }

#else

namespace {
struct Clash { long a, b; } clash;
struct Private { short x, y; } in_anonymous = {5, 6};
} // namespace

int ns::Node::instances = 11;
namespace ns { Node node; Node::Inner inner = {0, 12}; Packed packed; Diamond diamond; }
static int file_static = 13;
void *volatile escape, *volatile cfa;
struct Pair { long first, second; };

static inline __attribute__((always_inline)) void inlined(long doubled) {
  volatile int local = 14;
  asm volatile("" : : "r"(doubled));
  *(volatile long *)escape = doubled;
  asm volatile("" : : "r"(doubled), "r"(&local) : "memory");
}

__attribute__((noinline)) void outer(Pair pair, ns::Node *node) {
  cfa = __builtin_dwarf_cfa();
  { volatile int ended = 1; (void)ended; }
  inlined(pair.first * 2);
  asm volatile("" : : "r"(pair.first), "r"(pair.second), "r"(node) : "memory");
}

int main(int argc, char **) {
  escape = &clash, escape = &in_anonymous, escape = &file_static, escape = nullptr;
  outer({argc + 20, argc + 21}, &ns::node);
}

#endif
