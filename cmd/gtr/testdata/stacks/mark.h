#include <unistd.h>

// A KEPT function stays a function, and a call before STAY stays a call.
#define KEPT __attribute__((noipa))
#define STAY __asm__ volatile("" ::: "memory")
#define MARK(value) do { lseek(7777, value, 0); STAY; } while (0)

// In a test's script, `await FILE` and `mkdir FILE` are the other halves of these.
#define ANNOUNCE(file) do { FILE *f = fopen(file ".part", "w"); fprintf(f, "%d", getpid()); fclose(f); rename(file ".part", file); } while (0)
#define AWAIT(file) for (int turn = 0; turn < 60000 && access(file, F_OK); turn++) usleep(2000)
