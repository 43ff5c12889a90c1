// Runs the lines of small functions, which optimisers inline and blend with their callers.
volatile long sink;

static inline int twice(int n) {
	int doubled = 2 * n;
	return doubled;
}

static inline int same(int n) {
	return n;
}

static inline void note(int n) {
	sink = n;
	if (n % 4 == 0)
		sink = -n;
}

__attribute__((noinline)) void work(int n) {
	sink = twice(n) + 1;
	sink = same(n);
	note(twice(3));
	if (n % 2)
		note(same(n + 1));
}

int main(int argc, char **argv) {
	for (int n = 0; n < 20 * argc; n++) work(n);
	return 0;
}
