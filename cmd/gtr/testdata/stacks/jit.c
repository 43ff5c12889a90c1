// Calls marker through code that it makes and names in its perf map. It waits in
// the folder that it is given, before the marker and after it.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include "mark.h"

#if defined __x86_64__
// push rbp; mov rbp, rsp; call rdi; pop rbp; ret
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
// stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret
static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

KEPT void marker(void) { MARK(1); }

int main(int count, char **words) {
	char *memory = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
	memcpy(memory, code, sizeof code);
	__builtin___clear_cache(memory, memory + sizeof code);
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx 100 what was here before\nnonsense\n%lx %zx compiled code\n", (long)memory, (long)memory, sizeof code);
	fclose(map);

	if (chdir(words[1])) return 1;
	ANNOUNCE("pid");
	AWAIT("go");
	((void (*)(void (*)(void)))memory)(marker);
	AWAIT("seen");
	return unlink(path);
}
