// Leaves functions in every way that C has.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

volatile long sink;
static jmp_buf escape;

KEPT int descend(int depth) {
	int below = depth > 1 ? descend(depth - 1) : 0;
	sink = below;
	return below + 1;
}

KEPT int callee(int n) {
	if (n == -1) longjmp(escape, 1);
	if (n == -2) pthread_exit(0);
	return 2 * n;
}

KEPT int tail(int n) { return callee(n + 100); }

int (*volatile pointer)(int) = callee;
KEPT int by_pointer(int n) { return pointer(n + 1); }
KEPT int to_library(const char *digits) { return (int)strtol(digits, 0, 10); }

KEPT __attribute__((cold)) int rare(int n) { return -n; }
KEPT int choose(int n) {
	switch (n) {
	case 0: return 10;
	case 1: sink = 1; return 11;
	case 2: sink += 2; return 12;
	case 3: sink *= 3; return 13;
	case 4: sink ^= 4; return 14;
	case 5: sink -= 5; return 15;
	case 6: sink = rare(n); sink = rare(n); return 16;
	}
	return -1;
}

static void *thread(void *n) {
	sink = callee((long)n);
	return 0;
}

int main(void) {
	sink = descend(200);
	sink = tail(1);
	if (!setjmp(escape)) sink = tail(-101);
	sink = callee(7); // at the depth at which tail never returned
	sink = tail(2);
	sink = by_pointer(3);
	sink = to_library("123");
	for (int i = 0; i < 8; i++) sink = choose(i);
	for (long n = -2; n <= 8; n += 10) {
		pthread_t id;
		pthread_create(&id, 0, thread, (void *)n);
		pthread_join(id, 0);
	}
	return 0;
}
