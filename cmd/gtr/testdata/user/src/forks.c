// A server that serves each request in a new process, once the file "go" is there.
//
//	forks fork NAME     serves 40 requests by fork, 5 by exec, and 5 by an exec from a thread
//	forks threads NAME  the same, with a second thread from the start
//	forks late NAME     works until the probes reach a new program, and then as "fork"
//	forks headless NAME serves 40 by itself, after its first thread has ended
//	forks behead NAME   the same, but that thread ends once "go" is there, and it serves once "back" is
//
// It writes its pid to NAME. With -DHIDDEN nothing in its symbols shows that it forks.
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HIDDEN
#define fork() syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
#endif

__attribute__((section(".probes"), used)) volatile unsigned short forks_request_semaphore;
static char *self, *name;
static pthread_t first;

__attribute__((noipa)) int serve(int n) {
	if (forks_request_semaphore) DTRACE_PROBE1(forks, request, n);
	return n;
}

static void *become(void *mode) {
	execl(self, self, mode, NULL);
	abort();
}

static void *rest(void *unused) {
	for (;;) pause();
}

static void announce(void) {
	FILE *file = fopen("part", "w");
	fprintf(file, "%d\n", getpid());
	fclose(file);
	rename("part", name);
	while (access("go", F_OK)) usleep(2000);
}

static void *survive(void *announces) {
	pthread_join(first, 0);
	if (announces) announce();
	else
		while (access("back", F_OK)) usleep(2000);
	for (int i = 0; i < 40; i++) serve(1);
	exit(0);
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	pthread_t thread;
	self = argv[0], name = argv[2], first = pthread_self();
	if (!strcmp(mode, "serve")) return !serve(1);
	if (!strcmp(mode, "await")) {
		// The semaphore rises before the kernel has the probe's program, so only the script knows when it fires.
		while (access("spread", F_OK)) serve(2), usleep(1000);
		return 0;
	}
	if (!strcmp(mode, "threads")) pthread_create(&thread, 0, rest, 0);
	if (strcmp(mode, "headless")) announce();
	if (!strcmp(mode, "headless") || !strcmp(mode, "behead")) {
		pthread_create(&thread, 0, survive, strcmp(mode, "headless") ? 0 : name);
		syscall(SYS_exit, 0);
	}
	if (!strcmp(mode, "late")) {
		int own = 0;
		if (fork() == 0) become("await");
		while (waitpid(-1, 0, WNOHANG) == 0) own++, serve(0);
		for (int i = 0; i < 100; i++) own++, serve(0);
		FILE *file = fopen("own", "w");
		fprintf(file, "%d\n", own);
		fclose(file);
	}
	for (int i = 0; i < 50; i++) {
		if (fork() == 0) {
			if (i < 40) _exit(!serve(1));
			if (i < 45) become("serve");
			pthread_create(&thread, 0, become, "serve");
			rest(0);
		}
		wait(0);
	}
	return 0;
}
