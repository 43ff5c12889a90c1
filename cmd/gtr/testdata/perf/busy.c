// busy spends a few milliseconds in each kind of place that a stack can lead through.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile long sink;

// for_a_while repeats work until the thread has used 8 ms more of CPU time.
KEPT static void for_a_while(void (*work)(void)) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    work();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 8000000);
}

KEPT static void spin(void) {
  for (int i = 0; i < 50000; i++) sink++;
}

KEPT static void recurse(int depth) {
  volatile char *room = __builtin_alloca(16 * (depth % 3 + 1));
  room[0] = 1;
  depth > 0 ? recurse(depth - 1) : for_a_while(spin);
  sink += room[0];
}

KEPT static int compare(const void *a, const void *b) { return strcmp(a, b); }

KEPT static void sort(void) {
  static char words[1000][8];
  for (int i = 0; i < 1000; i++) snprintf(words[i], 8, "%d", rand() % 100000);
  qsort(words, 1000, 8, compare);
  sink++;
}

KEPT static void in_vdso(void) {
  struct timespec now;
  for (int i = 0; i < 2000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT static void fault(void) {
  char *pages = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 1 << 16; i += 16384) pages[i] = 1;
  munmap(pages, 1 << 16);
  spin();
  sink++;
}

KEPT static void in_kernel(void) {
  for (int i = 0; i < 300; i++) getppid();
}

KEPT static void handler(int signal) {
  for_a_while(spin);
  sink += signal;
}

KEPT static void *worker(void *name) {
  prctl(PR_SET_NAME, name);
  for_a_while(sort);
  return 0;
}

// generate runs code that only a perf map names.
KEPT static void generate(void) {
#ifdef __x86_64__
  // push rbp; mov rbp, rsp; mov ecx, 0x40000; 1: dec ecx; jnz 1b; pop rbp; ret
  static const char loop[] = "\x55\x48\x89\xe5\xb9\x00\x00\x04\x00\xff\xc9\x75\xfc\x5d\xc3";
  void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char name[64];
  snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(name, "w");
  fprintf(map, "%lx %zx generated\n", (long)memcpy(code, loop, sizeof loop), sizeof loop);
  fclose(map);
  for_a_while(code);
#endif
}

int main(int argc, char **argv) {
  // With the argument "again", it goes on until it is killed.
  for (; argc > 1 && strcmp(argv[1], "again") == 0;) recurse(5);
  pthread_t thread;
  pthread_create(&thread, 0, worker, "worker");
  if (fork() == 0) {
    for_a_while(fault);
    execlp("true", "true", (char *)0);
  }
  recurse(20);
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  for_a_while(in_vdso);
  for_a_while(in_kernel);
  lseek(7777, 5, SEEK_SET);
  usleep(1000);
  if (argc > 1) generate();
  wait(0);
  return pthread_join(thread, 0);
}
