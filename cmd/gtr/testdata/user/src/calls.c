// Calls functions a known number of times, with known arguments.
#include <stdbool.h>

unsigned long strlen(const char *);

#define KEPT __attribute__((noipa))

struct point { int x; long y; const char *name; struct point *next; unsigned flag : 1; int small : 5; };
struct pair { long low, high; };
struct mixed { double weight; long id; };
struct large { long words[5]; };
enum colour { RED, GREEN = 5, BLUE = -2 };
struct opaque;

volatile long sink;
int other_unit(int n);
struct opaque *get_opaque(void);

KEPT int add(int a, int b) { return a + b; }
KEPT void nothing(void) {}
KEPT long many(char a, short b, int c, long d, unsigned e, bool f, long g, int h, long i, int j) { return a + b + c + d + e + f + g + h + i + j; }
KEPT long visit(struct point *p, enum colour colour) { return p->x + p->y + colour; }
KEPT struct pair swap(struct pair p) { return (struct pair){p.high, p.low}; }
KEPT long floats(double d, struct mixed m, long double e, int after) { return d + m.id + e + after; }
KEPT struct large grow(long seed, struct large l) { l.words[4] += seed; return l; }
KEPT void use(struct opaque *o) { sink = (long)o; }
KEPT void bump(long *counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
KEPT static int helper(int n) { return n + 1; }

static inline void inlined(int n) { sink = add(n, n); sink = n; }
// GCC makes a copy that has no scale.
static __attribute__((noinline)) long scaled(long scale, long n) { sink = n; return scale * n; }

KEPT long locals(int limit) {
	static int runs = 40;
	long total = 0;
	runs++;
	for (int i = 0; i < limit; i++) {
		total += add(i, 0); // line 39
	}
	int gone = add(1, 1) * limit;
	sink = gone;
	nothing();
	return total + runs; // line 44
}

int main(void) {
	struct point second = {.x = 9, .name = "second"}, first = {3, 4, "first", &second, 1, -7};
	long counter = 0;
	for (int i = 0; i < 100; i++) {
		sink = add(i, -1000);
		nothing();
		bump(&counter);
		sink = scaled(3, i);
	}
	sink = many(1, -2, 3, -4, 5, true, 7, -8, 9, -10);
	sink = visit(&first, BLUE);
	sink = swap((struct pair){11, 22}).low;
	sink = floats(1.5, (struct mixed){2.5, 77}, 3.5, 88);
	sink = grow(5, (struct large){{1, 2, 3, 4, 50}}).words[4];
	use(get_opaque());
	sink = helper(1) + other_unit(2);
	inlined(add(20, 1));
	inlined(add(30, 1));
	sink = locals(5);
	for (const char *volatile text = "a text to measure"; counter < 107; counter++) sink = strlen(text);
	return 0;
}
