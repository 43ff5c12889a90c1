// slow makes calls whose time is spent in known ways: slow ACTION. For each call that it times, it adds a line to the file
// "truth" with what its own clocks and the kernel's schedstat say, measured just inside the call and just outside it.
// Link with: -pthread
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "actions.h"

#define KEPT __attribute__((noipa))
#define MS 1000000L
#define CALLS 7

static void must(int ok) {
  if (!ok) abort();
}

static long ns_of(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000 * MS + t.tv_nsec;
}

static KEPT void nap(long ms) { nanosleep(&(struct timespec){0, ms * MS}, NULL); }

struct clocks {
  long wall, ran, waited, switches;
};

static struct clocks read_clocks(void) {
  static int schedstat;
  char text[100] = "";
  struct rusage usage;
  struct clocks c;
  if (!schedstat) schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
  must(pread(schedstat, text, sizeof text - 1, 0) > 0 && sscanf(text, "%*d %ld", &c.waited) == 1);
  getrusage(RUSAGE_THREAD, &usage);
  c.wall = ns_of(CLOCK_MONOTONIC), c.ran = ns_of(CLOCK_THREAD_CPUTIME_ID), c.switches = usage.ru_nvcsw + usage.ru_nivcsw;
  return c;
}

static struct clocks since(struct clocks start) {
  struct clocks c = read_clocks();
  return (struct clocks){c.wall - start.wall, c.ran - start.ran, c.waited - start.waited, c.switches - start.switches};
}

// inside is what the last call measured of itself, and blocked is how long it was blocked.
static struct clocks inside;
static long blocked;

static void time_call(void (*call)(void)) {
  struct clocks start = read_clocks();
  call();
  struct clocks outside = since(start);
  FILE *truth = fopen("truth", "a");
  fprintf(truth, "{\"tid\": %d, \"wall\": [%ld, %ld], \"ran\": %ld, \"waited\": [%ld, %ld], \"switches\": [%ld, %ld], \"blocked\": %ld}\n", gettid(),
          inside.wall, outside.wall, inside.ran, inside.waited, outside.waited, inside.switches, outside.switches, blocked);
  fclose(truth);
}

static void pin(pthread_t thread, int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  must(pthread_setaffinity_np(thread, sizeof set, &set) == 0);
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument) {
  pthread_t thread;
  must(pthread_create(&thread, NULL, run, argument) == 0 && pthread_setname_np(thread, name) == 0);
  return thread;
}

static void make_real_time(pthread_t thread) { must(pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){1}) == 0); }

static KEPT void compute(long ms) {
  for (long end = ns_of(CLOCK_THREAD_CPUTIME_ID) + ms * MS; ns_of(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (volatile int i = 0; i < 100000; i++) {}
  }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t take, taken, hog_now, other_hog_now;

// It lets go 100 ms after another thread has begun to wait, which glibc marks with a 2.
static KEPT void hold_mutex(void) {
  pthread_mutex_lock(&mutex);
  sem_post(&taken);
  while (*(volatile int *)&mutex.__data.__lock != 2) nap(2);
  nap(100);
  must(pthread_mutex_unlock(&mutex) == 0);
}

static void *holder(void *unused) {
  while (sem_wait(&take) == 0) hold_mutex();
  return unused;
}

static KEPT void need_mutex(void) {
  struct clocks start = read_clocks();
  pthread_mutex_lock(&mutex);
  struct clocks spent = since(start);
  pthread_mutex_unlock(&mutex);
  blocked = spent.wall - spent.ran - spent.waited;
}

static void *hog(void *go) {
  while (sem_wait(go) == 0) compute(50);
  return NULL;
}

KEPT void handle(void) {
  struct clocks start = read_clocks();
  compute(50);
  need_mutex();
  sem_post(&hog_now);
  inside = since(start);
}

// Each call computes for 50 ms, waits 100 ms for a mutex, and is kept off its CPU for 50 ms.
static void parts(void) {
  pin(pthread_self(), 0);
  start("holder", holder, NULL);
  make_real_time(start("hog", hog, &hog_now));
  for (int i = 0; i < CALLS; i++) {
    sem_post(&take);
    sem_wait(&taken);
    time_call(handle);
  }
}

static pthread_t caller;

// It takes the caller's CPU, and then moves the waiting caller to one that another hog has.
static void *mover(void *unused) {
  sem_wait(&hog_now);
  compute(30);
  sem_post(&other_hog_now);
  pin(caller, 1);
  return unused;
}

KEPT void be_moved(void) { must(sem_post(&hog_now) == 0); }

static void moved(void) {
  pin(caller = pthread_self(), 1);
  make_real_time(start("second", hog, &other_hog_now));
  pin(caller, 0);
  make_real_time(start("first", mover, NULL));
  nap(50);
  be_moved();
}

// The call number 60000 is slow, and is made again inside itself. Every 100th blocks for a moment.
KEPT void request(int number) {
  if (number == 60000) {
    request(-1);
    nap(900);
    nap(900);
    compute(100);
  } else if (number % 100 == 0) {
    nanosleep(&(struct timespec){0, 20000}, NULL);
  }
}

static void among(void) {
  for (int i = 0; i <= 100000; i++) request(i);
}

static int there[2], back[2], rounds;

static void *echo(void *unused) {
  // A batch thread does not preempt its waker, which therefore has to sleep for the answer.
  must(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
  for (char byte; read(there[0], &byte, 1) == 1;) must(write(back[1], &byte, 1) == 1);
  return unused;
}

KEPT void rally(void) {
  struct clocks start = read_clocks();
  char byte = 0;
  for (int i = 0; i < rounds; i++) must(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
  inside = since(start);
}

// Two threads on one CPU pass a byte to and fro, as often as the variable ROUNDS says.
static void switches(void) {
  must(pipe(there) == 0 && pipe(back) == 0);
  rounds = atoi(getenv("ROUNDS"));
  pin(pthread_self(), sched_getcpu());
  start("echo", echo, NULL);
  time_call(rally);
}

int main(int argc, char **argv) { return RUN_ACTION(argv[1], ACTION(parts), ACTION(moved), ACTION(among), ACTION(switches)); }
