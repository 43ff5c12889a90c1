/* A program whose every value is known. The tests find lines by their comments. */
#define APART __attribute__((noipa))

struct pair { long low, high; };
struct big { long a, b, c; };
struct __attribute__((packed)) askew { char tag; int value; };
struct shapes {
	signed char narrow;
	int negative:5, across:13;
	union { unsigned short inner; char text[3][2]; };
	enum { DOWN = -1, UP } way;
	struct shapes *next;
};

volatile long sink;

APART void use(long value) { sink = value; }
APART void touch(void *address) { sink = *(long *)address; }

static inline __attribute__((always_inline)) long twice(long n, int tag)
{
	use(n); /* in twice */
	use(tag);
	return 2 * n;
}

APART long first(long x) { return twice(x, 1) + 1; }
APART long second(long x) { use(0); return twice(x + 5, 2) + twice(x, -3); }

APART long locals(long n)
{
	long stored = n + 100;
	long kept = n * 7;

	touch(&stored);
	for (int i = 0; i < n; i++) {
		long kept = 1000 + i;

		touch(&kept); /* in the loop */
	}
	/* no code */
	use(kept); /* after the loop */
	return stored + n;
}

static __attribute__((noinline)) long cloned(long unused, long fixed, long value)
{
	use(fixed);
	use(value);
	return value;
}

APART void many(long a, long b, long c, long d, long e, long f, int g, short h) {}
APART void pairs(long a, struct pair b, struct pair c, struct pair d, long e, struct askew f) {}
APART struct big large(long a, struct big b, double real, long c) { return b; }
APART void shaped(struct shapes *s) {}

int main(int argc, char **argv)
{
	first(10);
	second(20);
	locals(3);
	cloned(argc, 9, argc + 40);
	cloned(argc, 9, argc + 50);
	many(1, 2, 3, 4, 5, 6, -7, -8);
	pairs(1, (struct pair){2, 3}, (struct pair){4, 5}, (struct pair){6, 7}, 8, (struct askew){9, 0});
	large(1, (struct big){2, 3, 4}, 0.5, 5);
	shaped(0);
	return 0;
}
