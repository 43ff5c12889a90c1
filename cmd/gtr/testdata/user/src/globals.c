// Variables of a program and of a library, which each thread prints for itself.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LIBRARY
int exported = 1;
static long hidden = 2;
__thread int per_thread = 3;
static __thread long private_per_thread = 4;

void change(int by) { exported += by, hidden += by, per_thread += by, private_per_thread += by; }
void show(void) { printf(" %d %ld %d %ld", exported, hidden, per_thread, private_per_thread); }
#else
struct settings {
	int limit;
	const char *name;
} settings = {10, "main"};
static short counter = -1;
char untouched[1 << 20] __attribute__((aligned(4096)));
__thread long serial __attribute__((aligned(64))) = 5;
__thread char tag[8];
#ifdef LINKED
extern int exported; // This gets the program a copy of its own.
#endif
static void (*change)(int), (*show)(void);

__attribute__((noipa)) void report(void) {}

static void *work(void *argument) {
	long n = (long)argument;
	settings.limit++, counter -= n, serial += n, tag[0] = 'a' + n;
	usleep(1); // On arm64, the kernel learns the first thread's pointer at a context switch.
	printf("want %d %d %ld %s %p", settings.limit, counter, serial, tag, (void *)&settings);
	if (change) {
		change(n);
#ifdef LINKED
		exported += 100;
#endif
		show();
	}
	printf("\n");
	fflush(stdout);
	errno = 40 + n;
	report();
	syscall(SYS_getppid);
	return NULL;
}

int main(int argc, char **argv) {
	// These make the tree of mappings several levels high, with gaps in it.
	for (int i = 0; i < 600; i++) munmap(mmap(NULL, 3 * 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), i % 3 ? 0 : 4096);
#ifndef ALONE
	if (argc > 1) {
		syscall(SYS_getpgid, 0);
		void *library = dlopen(argv[1], RTLD_NOW);
		change = dlsym(library, "change"), show = dlsym(library, "show");
		syscall(SYS_getpgid, 0);
	}
#endif
	pthread_t thread;
	work((void *)1);
	pthread_create(&thread, NULL, work, (void *)2);
	pthread_join(thread, NULL);
	if (fork() == 0) work((void *)3);
	wait(NULL);
}
#endif
