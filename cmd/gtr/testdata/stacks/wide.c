// Makes a marker of 1 through functions that sign their return addresses, and one of
// 2 through a second mapping of its own code, as high as the kernel will put it.
// Then it passes an address in that mapping to lseek.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include "mark.h"

extern char __ehdr_start[], etext[];
static unsigned long saved;

KEPT void inner(int value) {
	saved = ((unsigned long *)__builtin_frame_address(0))[1];
	MARK(value);
}
KEPT void outer(void (*call)(int), int value) { call(value); STAY; }

int main(void) {
	outer(inner, 1);
	printf("signed: %s\n", saved >> 48 ? "yes" : "no");
	char *high = mmap((void *)(1UL << 51), etext - __ehdr_start, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
	printf("above 48 bits: %s\n", (unsigned long)high >> 48 ? "yes" : "no");
	((typeof(&outer))(high + ((char *)outer - __ehdr_start)))(inner, 2);
	lseek(7778, (long)high + ((char *)outer - __ehdr_start), 0);
}
