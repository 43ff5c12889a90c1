// Loses calls in ways that no probe sees, once the file "go" is there, and then lives on.
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

volatile int sink;
static jmp_buf escape;

KEPT void leave(int jumps) {
	if (jumps) longjmp(escape, 1);
}

// Only a uretprobe sees the end of a call that leaves by a pointer, and the kernel keeps 64.
int deep(int depth), (*volatile pointer)(int);
KEPT int through(int depth) { return pointer(depth); }
KEPT int deep(int depth) { return sink = depth > 1 ? through(depth - 1) : 0; }

// The linker or compiler may make one function of two that have the same code.
KEPT int first(int n) { return n + 1; }
int second(int n) __attribute__((alias("first")));

int main(int argc, char **argv) {
	pointer = deep;
	if (argc == 1) return through(100);
	FILE *file = fopen("part", "w");
	fprintf(file, "%d\n", getpid());
	fclose(file);
	rename("part", argv[1]);
	while (access("go", F_OK)) usleep(2000);
	leave(0);
	if (!setjmp(escape)) leave(1);
	unlink("go");
	while (access("end", F_OK)) usleep(2000);
	return 0;
}
