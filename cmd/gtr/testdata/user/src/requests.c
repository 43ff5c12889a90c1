// Serves requests whose steps are known. A step is the call lseek(7777, n, 0), which always fails.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static jmp_buf escape;
static long calls, steps;

static void step(long n) { lseek(7777, n, 0); }

// request makes the steps from 1 to count, and sleeps before the last if it is slow.
TRACED long request(long id, long count, int slow) {
	for (long i = 1; i <= count; i++) {
		if (slow && i == count) usleep(300000);
		step(i);
	}
	return id;
}

// nest makes a step before and after each of its inner calls. Its result is its bit of keep.
TRACED int nest(int depth, int keep) {
	step(depth);
	if (depth < 3) nest(depth + 1, keep);
	step(-depth);
	return keep >> (depth - 1) & 1;
}

TRACED int leave(long n, int how) {
	step(n);
	if (how == 1) longjmp(escape, 1);
	if (how == 2) _exit(0);
	return 0;
}

TRACED int deeper(long n, int how) {
	volatile char frame[512];
	for (unsigned i = 0; i < sizeof frame; i++) frame[i] = 1;
	return leave(n, how) + frame[0];
}

TRACED void begin(long id) { __asm__ volatile("nop; nop"); }
TRACED void end(long keep) { __asm__ volatile("nop; nop"); }

static void *quit(void *unused) {
	begin(0), step(1);
	return NULL;
}

static void *serve(void *thread) {
	for (long i = 0; i < calls; i++) request((long)thread * calls + i, steps, (long)thread == 0 && i == calls / 2);
	return NULL;
}

int main(int argc, char **argv) {
	if (!strcmp(argv[1], "serve")) { // THREADS CALLS STEPS
		long count = atol(argv[2]);
		pthread_t threads[count];
		calls = atol(argv[3]), steps = atol(argv[4]);
		for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, serve, (void *)i);
		for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
	} else if (!strcmp(argv[1], "quit")) { // THREADS, twice, each of which ends between begin and end
		pthread_t thread;
		for (long count = atol(argv[2]), i = 0; i < 2 * count; i++) {
			if (i == count) sleep(3);
			pthread_create(&thread, NULL, quit, NULL), pthread_join(thread, NULL);
		}
	} else if (!strcmp(argv[1], "nest")) {
		for (int keep = 0; keep < 8; keep++) nest(1, keep), step(100 + keep);
	} else if (!strcmp(argv[1], "leave")) {
		if (!setjmp(escape)) leave(1, 1);
		leave(2, 0);
		if (!setjmp(escape)) deeper(3, 1);
		leave(4, 0);
#ifdef __x86_64__
		if (!setjmp(escape)) leave(5, 1);
#endif
		deeper(6, 0);
		leave(7, 2);
	} else {
		begin(1), step(1), end(0), step(2);
		begin(2), step(3), begin(3), step(4), end(1);
		begin(0), step(5), end(1);
		begin(4), step(6), end(2), step(7);
		begin(5), step(8);
	}
}
