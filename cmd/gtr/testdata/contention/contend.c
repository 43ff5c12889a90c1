// Contend makes events whose number and values are known, from many processes at once.
//
//	contend ACTION PROCESSES CALLS   process p acts with the values p * 1000000 + 1 to CALLS
//	contend ACTION PROCESSES 0       they go on until their parent is killed
//	contend ACTION waker             acts once every 2 ms, at a real-time priority
//	contend children PROCESSES N     each process starts N short ones, which seek once
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

// Probes find these at fixed addresses.
static struct {
	long value;     // the current one
	long watched;   // written by the action "write"
	char text[240]; // "process-N"
	char padding[4096 - 256];
	char faulting[4096];
} volatile *const known = (void *)0x10000000;

static int file;

__attribute__((noipa)) long identity(long v) {
	DTRACE_PROBE1(contend, act, v);
	return v;
}

__attribute__((noipa)) static void act(const char *action, long v) {
	known->value = v;
	if (!strcmp(action, "seek")) {
		if (lseek(file, v, SEEK_SET) != v) exit(1);
	} else if (!strcmp(action, "call")) {
		if (identity(v) != v) exit(1);
	} else if (!strcmp(action, "write")) {
		known->watched = v;
	} else if (!strcmp(action, "fault")) {
		madvise((void *)known->faulting, sizeof known->faulting, MADV_DONTNEED);
		known->faulting[0] = 1;
	} else if (!strcmp(action, "children")) {
		if (fork() == 0) _exit(lseek(file, v, SEEK_SET) != v);
		if (wait(NULL) < 0) exit(1);
	} else {
		exit(2);
	}
}

int main(int argc, char **argv) {
	if (argc < 3 || mmap((void *)known, sizeof *known, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != known) return 2;
	file = memfd_create("contend", 0);
	if (!strcmp(argv[2], "waker")) {
		if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){50})) return 2;
		for (;; usleep(2000)) act(argv[1], 1);
	}
	long processes = atol(argv[2]), calls = atol(argv[3]);
	int gate[2];
	if (pipe(gate)) return 2;
	for (long p = 1; p <= processes; p++) {
		if (fork() != 0) continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sprintf((char *)known->text, "process-%ld", p);
		file = memfd_create("contend", 0);
		close(gate[1]);
		if (read(gate[0], &p, 1)) _exit(2); // all start together, once the pipe has no writer
		for (long i = 1; calls == 0 || i <= calls; i++) act(argv[1], p * 1000000 + i);
		_exit(0);
	}
	close(gate[1]);
	int status, failed = 0;
	while (wait(&status) > 0) failed |= status;
	return failed != 0;
}
