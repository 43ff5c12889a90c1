// Spends three parts of its CPU time in three() and one in one(), in turns that
// no sampling period keeps step with.
#include <time.h>

static inline __attribute__((always_inline)) void spin(long turns) {
	for (long i = 0; i < turns; i++)
		__asm__ volatile("");
}

__attribute__((noinline, aligned(64))) void three(long turns) { spin(3 * turns); }
__attribute__((noinline, aligned(64))) void one(long turns) { spin(turns); }

int main(void) {
	for (unsigned random = 1; clock() < CLOCKS_PER_SEC; random = random * 1103515245 + 12345) {
		long turns = 200000 + (random >> 16);
		three(turns);
		one(turns);
	}
	return 0;
}
