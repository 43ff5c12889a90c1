// loop is the traced program: loop MODE COUNT. It reports on standard error.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

WHOLE long work(long n) {
  volatile long kept = n;
  return kept + 1;
}

// outer calls a function, so that it is no leaf.
WHOLE long outer(long n) { return work(n) + 1; }

// No one can tell what indirect calls.
static long (*volatile pointer)(long) = work;
WHOLE long indirect(long n) { return pointer(n) + 1; }

// mark has a USDT probe as older headers write it. Current ones add a ten-byte nop, as in mark_long.
WHOLE void mark(long n) { DTRACE_PROBE1(loop, short, n); }
#ifdef __x86_64__
#undef _SDT_NOP
#define _SDT_NOP nop; .quad 0x841f0f2e66; .short 0
#endif
WHOLE __attribute__((aligned(16))) void mark_long(long n) { DTRACE_PROBE1(loop, long, n); }

static void open_missing(long n) {
  char path[32];
  snprintf(path, sizeof path, "/n/%ld", n);
  open(path, O_RDONLY);
}

// deep calls work from under so many frames.
WHOLE long deep(long n, long last, int depth) {
  if (depth) return deep(n, last, depth - 1) ^ (pointer == 0);
  for (; n < last; n++) work(n);
  return n;
}

// Each decimal digit of n picks one frame of the way to work.
static long descend(long n, int depth);
#define DIGIT(d) WHOLE long digit##d(long n, int depth) { return descend(n / 10, depth - 1) + d + 1; }
DIGIT(0) DIGIT(1) DIGIT(2) DIGIT(3) DIGIT(4) DIGIT(5) DIGIT(6) DIGIT(7) DIGIT(8) DIGIT(9)

static inline __attribute__((always_inline)) long descend(long n, int depth) {
  static long (*const digits[])(long, int) = {digit0, digit1, digit2, digit3, digit4, digit5, digit6, digit7, digit8, digit9};
  return depth ? digits[n % 10](n, depth) : outer(n);
}

static long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

// crowd starts so many processes, which all live until the last has started. Each makes one lseek, and then works
// for 2 ms of CPU time.
static void crowd(long count) {
  int alive[2];
  if (pipe(alive)) exit(1);
  for (long i = 0; i < count; i++) {
    if (fork()) continue;
    lseek(-1, i + 1, SEEK_SET);
    for (long n = 0; now(CLOCK_PROCESS_CPUTIME_ID) < 2000000; n++) deep(0, 10000, n % 20);
    close(alive[1]);
    _exit(read(alive[0], &i, 1));
  }
  close(alive[1]);
  while (wait(NULL) > 0) continue;
}

int main(int argc, char **argv) {
  enum { PARTS = 2000 };
  if (argc != 3) return 2;
  const char *mode = argv[1];
  long count = atol(argv[2]), fastest = LONG_MAX;
  // A loop outside the scope runs for as long as a traced one holds the pipe "gate" open.
  if (!strcmp(mode, "hold")) return read(open("gate", O_RDONLY), &count, 1);
  if (!strcmp(mode, "outside") && open("gate", O_WRONLY) < 0) return 1;
  if (!strcmp(mode, "idle")) {
    clockid_t tracer;
    if (clock_getcpuclockid(getppid(), &tracer)) return 1;
    sleep(6);
    long before = now(tracer);
    sleep(count);
    fprintf(stderr, "loop: %ld 0 0\n", now(tracer) - before);
    return 0;
  }

  int calls = !strcmp(mode, "call"), nests = !strcmp(mode, "nest"), branches = !strcmp(mode, "tree");
  int points = !strcmp(mode, "pointer"), dives = !strcmp(mode, "deep"), opens = !strcmp(mode, "open");
  int marks = !strcmp(mode, "mark"), marks_long = !strcmp(mode, "mark-long");
  int digits = snprintf(NULL, 0, "%ld", count - 1);
  if (!strcmp(mode, "crowd")) crowd(count), count = 0;
  if (!strcmp(mode, "each")) open_missing(1); // and then one lseek, so that each tool has a call to show
  long start = now(CLOCK_MONOTONIC), i = 0;
  for (int part = 0; part < PARTS; part++) {
    long from = now(CLOCK_MONOTONIC);
    if (dives) i = deep(i, count * (part + 1) / PARTS, 40);
    for (; i < count * (part + 1) / PARTS; i++) {
      if (calls) work(i);
      else if (nests) outer(i);
      else if (points) indirect(i);
      else if (branches) descend(i, digits);
      else if (marks) mark(i);
      else if (marks_long) mark_long(i);
      else if (opens) open_missing(i + 1);
      else lseek(-1, i + 1, SEEK_SET);
    }
    long took = now(CLOCK_MONOTONIC) - from;
    if (took < fastest) fastest = took;
  }
  long total = now(CLOCK_MONOTONIC) - start;
  fprintf(stderr, "loop: %ld %ld %ld\n", total, fastest * PARTS, now(CLOCK_REALTIME));
  // bpftrace names frames only while their process lives. It takes getppid as the sign to.
  if (branches && getenv("LINGER")) getppid(), sleep(60);
  return 0;
}
