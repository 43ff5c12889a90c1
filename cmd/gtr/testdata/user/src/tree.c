// tree makes calls whose tree is known: tree threads N | pointer | rare | recurse | write.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

FUNCTION int leaf(int n) { return n + 1; }
FUNCTION int last(int n) { return 2 * n; }
FUNCTION int jumps(int n) { return last(leaf(n)); }
FUNCTION __attribute__((cold)) int unusual(int n) { return n; }

// gcc moves the call of unusual to splits.cold.
FUNCTION int splits(int n) {
  if (n == 3) n += unusual(n) + unusual(1);
  return leaf(n) + 1;
}

FUNCTION int check(const char *name, long size) { return size > 100 && *name ? -EINVAL : 0; }
FUNCTION int optional(void) { return -ENOENT; }
FUNCTION int passes_on(int result) { return result; }

FUNCTION int store(long size) {
  optional();
  int result = passes_on(check("key", size));
  return result < 0 ? result : 1;
}

FUNCTION int request(int n) {
  int sum = jumps(n);
  sum += splits(n);
  int stored = store(n);
  return stored < 0 ? stored : sum;
}

static void *requests(void *count) {
  for (long i = 0; i < (long)count; i++) {
    request(3);
    request(200);
  }
  return NULL;
}

FUNCTION int beneath(int n) { return leaf(n) + 1; }
struct operations {
  int (*unused)(int), (*run)(int);
} operations = {NULL, beneath};
FUNCTION int by_pointer(struct operations *of) { return of->run(1) + 1; }

FUNCTION int pause_if(int slow) {
  if (slow) nanosleep(&(struct timespec){2, 0}, NULL);
  return slow;
}

FUNCTION int mostly_fast(int slow) {
  int before = leaf(0);
  return before + pause_if(slow);
}

FUNCTION int recurse(int n) { return n == 0 ? leaf(0) + 1 : passes_on(recurse(n - 1)) + 1; }
FUNCTION int writes(void) { return write(-1, "x", 1) < 0 ? -errno : 0; }

int main(int argc, char **argv) {
  if (strcmp(argv[1], "threads") == 0) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, requests, (void *)atol(argv[2]));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  }
  if (strcmp(argv[1], "pointer") == 0) by_pointer(&operations);
  if (strcmp(argv[1], "recurse") == 0) recurse(2);
  if (strcmp(argv[1], "write") == 0) writes();
  if (strcmp(argv[1], "rare") == 0) {
    for (int i = 0; i <= 100000; i++) mostly_fast(i == 70000);
  }
  return 0;
}
