// Fires USDT probes with arguments in every form that the compiler has.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

// Current headers follow each probe's nop with one of ten bytes.
#if defined LONG_NOP && defined __x86_64__
#undef _SDT_NOP
#define _SDT_NOP nop; .quad 0x841f0f2e66; .short 0
#endif

#define SEMAPHORE(name) __attribute__((section(".probes"), used)) volatile unsigned short shop_##name##_semaphore
SEMAPHORE(sizes); SEMAPHORE(constants); SEMAPHORE(memory); SEMAPHORE(twice); SEMAPHORE(gc__start); SEMAPHORE(guarded);
SEMAPHORE(floating); SEMAPHORE(written);

#define KEPT __attribute__((noipa))

int global = -77;
long table[4] = {10, 20, 30, 40};
struct { int first; short second; } record = {1, -2};
__thread int own = 55;

KEPT void sizes(signed char a, unsigned char b, short c, unsigned short d, int e, unsigned f, long g, const char *text) {
	DTRACE_PROBE8(shop, sizes, a, b, c, d, e, f, g, text);
}

KEPT void memory(long *words, long i, int j) {
	DTRACE_PROBE8(shop, memory, global, record.second, table[2], table[i], words[1], words[i], words[j], own);
}

KEPT void floating(double d, int after) { DTRACE_PROBE2(shop, floating, d, after); }

// Compilers choose these forms too seldom to count on.
KEPT void written(long *words, long i) {
#ifdef __x86_64__
	__asm__ volatile(STAP_PROBE_ASM(shop, written, 1@%%ah -8@8(%%rdi,%%rsi,8) -4@global(%%rip)) : : "a"(0x1234), "D"(words), "S"(i) : "memory");
#else
	register long x2 __asm__("x2") = 0x12, x3 __asm__("x3") = 0x5ffffffffL;
	register long *x4 __asm__("x4") = words + 2 + i;
	__asm__ volatile("adrp x5, global\n" _SDT_ASM_1(990: nop)
		".pushsection .note.stapsdt,\"?\",\"note\"\n.balign 4\n.4byte 8, 994f-993f, 3\n.asciz \"stapsdt\"\n"
		"993: .8byte 990b, _.stapsdt.base, 0\n.asciz \"shop\"\n.asciz \"written\"\n"
		".asciz \"1@x2 -8@[x4, w3, sxtw 3] -4@[x5, #:lo12:global]\"\n994: .balign 4\n.popsection"
		: : "r"(x2), "r"(x3), "r"(x4) : "x5", "memory");
#endif
}

int main(void) {
	long words[] = {100, 200, 300, 400};
	sizes(-1, 255, -300, 65000, -70000, 4000000000u, -5000000000, "hello");
	DTRACE_PROBE3(shop, constants, 5, -6, 0x123456789);
	memory(words, 3, 2);
	floating(1.5, 9);
	written(words, 1);
	for (int i = 0; i < 10; i++) {
		DTRACE_PROBE1(shop, twice, i);
		if (i % 2) DTRACE_PROBE1(shop, twice, (short)(1000 + i));
	}
	DTRACE_PROBE(shop, gc__start);
	if (shop_guarded_semaphore) DTRACE_PROBE(shop, guarded);
	printf("semaphore %d\n", shop_guarded_semaphore);
	return 0;
}
