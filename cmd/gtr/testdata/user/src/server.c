// Calls its library once the file "go" is there.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>
#include <pthread.h>

#ifdef __x86_64__
#define BREAKPOINT 0xcc
#else
#define BREAKPOINT 0xa0
#endif

int work(int n), first_byte(void);
__attribute__((section(".probes"), used)) volatile unsigned short server_tick_semaphore;

__attribute__((noipa)) void serve(int n) {
	DTRACE_PROBE1(server, tick, n);
	work(n);
}

static void *serve_ten(void *unused) {
	for (int i = 0; i < 10; i++) serve(i);
	return (void *)strlen(unused);
}

static void await(const char *name) {
	while (access(name, F_OK)) usleep(2000);
}

int main(int argc, char **argv) {
	char part[64];
	snprintf(part, sizeof part, "%s.part", argv[1]);
	FILE *file = fopen(part, "w");
	fprintf(file, "%d\n", getpid());
	fclose(file);
	rename(part, argv[1]);
	await("go");
	pthread_t thread;
	pthread_create(&thread, 0, serve_ten, argv[1]);
	pthread_join(thread, 0);
	printf("%s: probed %d, semaphore %d\n", argv[1], first_byte() == BREAKPOINT, server_tick_semaphore);
	return 0;
}
