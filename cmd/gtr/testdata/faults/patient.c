// A program to trace, which ends if it finds itself harmed.
//
//	patient serve MICROSECONDS   works without end, with that pause between turns
//	patient turns N              works N turns
//	patient forks N              starts N processes that work one turn each
//	patient daemon               leaves "serve" behind in a session of its own
//	patient thread N             becomes "turns N", or for 0 "serve", by an exec from a second thread
//	patient at PID               starts "serve" as the process with that id
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((section(".probes"), used)) volatile unsigned short patient_tick_semaphore;
volatile unsigned long turns;

__attribute__((noipa)) long work(long n) { return 3 * n + 1; }

// The functions step_100 to step_299. No uprobe can go on the hundredth.
#ifdef __x86_64__
#define UNPROBEABLE "outsb"
#else
#define UNPROBEABLE "wfi"
#endif
__asm__(".text\n.altmacro\n.macro step n\n.type step_\\n, %function\nstep_\\n:\n"
	".if \\n == 199\n" UNPROBEABLE "\n.endif\nnop\nret\n.size step_\\n, . - step_\\n\n.endm\n"
	".set i, 100\n.rept 200\nstep %i\n.set i, i + 1\n.endr\n.noaltmacro");

static void turn(void) {
	long n = turns;
	if (work(n) != 3 * n + 1) abort();
	if (patient_tick_semaphore) DTRACE_PROBE1(patient, tick, n);
	lseek(7777, n, 0);
	turns = n + 1;
}

static void serve(int pause) {
	alarm(3600); // it is not to outlive a test that has failed
	FILE *file = fopen("pid.new", "w");
	fprintf(file, "%d\n", getpid());
	fclose(file);
	rename("pid.new", "patient.pid");
	for (;;) {
		turn();
		if (pause) usleep(pause);
	}
}

static void *become(void *count) {
	turn();
	execl("./patient", "patient", atol(count) ? "turns" : "serve", count, NULL);
	abort();
}

int main(int argc, char **argv) {
	long n = argc > 2 ? atol(argv[2]) : 0;
	if (!strcmp(argv[1], "serve")) serve(n);
	if (!strcmp(argv[1], "turns"))
		while (n--) turn();
	if (!strcmp(argv[1], "forks"))
		for (int status; n--;) {
			if (fork() == 0) {
				execl(argv[0], argv[0], "turns", "1", NULL);
				abort();
			}
			if (wait(&status) < 0 || status) abort();
		}
	if (!strcmp(argv[1], "daemon")) {
		turn();
		if (daemon(1, 0) == 0) serve(1000);
	}
	if (!strcmp(argv[1], "thread")) {
		pthread_t thread;
		pthread_create(&thread, 0, become, argv[2]);
		pause();
	}
	if (!strcmp(argv[1], "at")) {
		pid_t pid = n;
		struct clone_args args = {.exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};
		if ((pid = syscall(SYS_clone3, &args, sizeof args)) == 0) serve(1000);
		return pid < 0;
	}
	return 0;
}
