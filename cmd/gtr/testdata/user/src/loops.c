// Calls functions whose first instruction is the head of a loop, 10 times each in each of 3 threads.
#include <pthread.h>

#define KEPT __attribute__((noipa))

// What compilers make of a loop may change, so the rarer shapes are in assembly. Each takes
// a pointer to a count, and turns until it has brought that to 0. The returns of
// "unclear" take a uretprobe, and "forward" calls "two_ways" by a jump.
#define FUNCTION(name, code) ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name "\n"
#ifdef __x86_64__
__asm__(".text\n"
	FUNCTION(two_ways, "decl (%rdi)\n testl $1, (%rdi)\n jnz two_ways\n cmpl $0, (%rdi)\n je 1f\n jmp two_ways\n 1: ret")
	FUNCTION(in_a_row, "decl (%rdi)\n jg in_a_row\n jl in_a_row\n ret")
	FUNCTION(atomic, "lock decl 4(%rdi)\n jnz atomic\n ret")
	FUNCTION(split, "decl (%rdi)\n jnz split.cold\n ret")
	FUNCTION(split.cold, "jmp split")
	FUNCTION(cases, "0: xorl %eax, %eax\n decl (%rdi)\n sete %al\n leaq 2f(%rip), %rdx\n movslq (%rdx,%rax,4), %rax\n addq %rdx, %rax\n jmp *%rax\n 1: ret\n"
		".pushsection .rodata\n 2: .long 0b - 2b, 1b - 2b\n .popsection")
	FUNCTION(unclear, "decl (%rdi)\n jnz unclear\n cmpl $1, (%rdi)\n je abs@PLT\n ret")
	FUNCTION(forward, "jmp two_ways"));
#else
#define DOWN "ldr w1, [x0]\n subs w1, w1, 1\n str w1, [x0]\n"
__asm__(".text\n"
	FUNCTION(two_ways, DOWN "tbnz w1, 0, two_ways\n cbz w1, 1f\n b two_ways\n 1: ret")
	FUNCTION(in_a_row, DOWN "b.gt in_a_row\n b.lt in_a_row\n ret")
	FUNCTION(atomic, "mov w3, 1\n 1: ldxr w1, [x0]\n sub w1, w1, w3\n stxr w2, w1, [x0]\n cbnz w2, 1b\n cbnz w1, atomic\n ret")
	FUNCTION(split, DOWN "b.ne split.cold\n ret")
	FUNCTION(split.cold, "b split")
	FUNCTION(cases, "0: " DOWN "cset w1, eq\n adrp x2, 2f\n add x2, x2, :lo12:2f\n ldrb w1, [x2, w1, uxtw]\n adr x2, 1f\n add x1, x2, w1, sxtb 2\n br x1\n 1: ret\n"
		".pushsection .rodata\n 2: .byte (0b - 1b) / 4, 0\n .popsection")
	FUNCTION(unclear, DOWN "b.ne unclear\n b.mi 1f\n ret") "1: brk 0\n"
	FUNCTION(forward, "b two_ways"));
#endif
void two_ways(int *), in_a_row(int *), atomic(int *), split(int *), cases(int *), unclear(int *), forward(int *);

KEPT void down(volatile int *count) { // line 36
	while (--*count) {}
}

static inline void inlined(volatile int *count) {
	while (--*count) {}
}

KEPT void caller(volatile int *count) {
	*count = 5;
	inlined(count);
}

static void *work(void *unused) {
	void (*const all[])(int *) = {two_ways, in_a_row, atomic, split, cases, unclear, forward, (void *)down, (void *)caller};
	for (int f = 0; f < 9; f++)
		for (int turns = 1; turns <= 10; turns++) {
			int counts[] = {turns, turns}; // the second is for a first instruction that takes no probe
			all[f](counts);
		}
	return 0;
}

int main(void) {
	pthread_t threads[3];
	for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, 0);
	for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
	return 0;
}
