// loop is the traced program: loop seek|call COUNT. It prints the nanoseconds that its calls took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) long work(long n) {
  volatile long kept = n;
  return kept + 1;
}

static long now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  long count = atol(argv[2]), seeks = strcmp(argv[1], "seek") == 0, start = now();
  for (long i = 0; i < count; i++) {
    if (seeks) lseek(-1, i, SEEK_SET);
    else work(i);
  }
  fprintf(stderr, "loop took %ld\n", now() - start);
  return 0;
}
