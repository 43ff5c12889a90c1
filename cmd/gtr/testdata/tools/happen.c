// happen makes things happen to processes, and prints what it knows of them itself: happen ACTION.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "actions.h"

#define KEPT __attribute__((noipa))
#define PAGE 4096
#define MS 1000000L

static long must(long result) {
  if (result < 0) abort();
  return result;
}

static void nap(long ms) { nanosleep(&(struct timespec){ms / 1000, ms % 1000 * MS}, NULL); }

static long ns_of(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000 * MS + t.tv_nsec;
}

static struct timespec in_ms(clockid_t clock, long ms) {
  long ns = ns_of(clock) + ms * MS;
  return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)};
}

static pthread_t start(void *(*run)(void *), void *argument) {
  pthread_t thread;
  must(-pthread_create(&thread, NULL, run, argument));
  return thread;
}

// Writes the least and the greatest number that gtr's may be.
static void tell_range(const char *name, long least, long greatest) {
  FILE *file = fopen(name, "w");
  fprintf(file, "%ld %ld\n", least, greatest);
  fclose(file);
}

// Writes a number that a test compares gtr's with.
static void tell(const char *name, long value) { tell_range(name, value, value); }

static void *exit_later(void *unused) {
  nap(200);
  exit(9);
}

static void *exec_shell(void *unused) { return (void *)(long)execl("/bin/sh", "sh", "-c", "exit 5", NULL); }

static void *spin_for_ever(void *unused) {
  for (;;) sched_yield();
}

// The main thread leaves first; a thread calls exec; many threads end at once.
static void exits(void) {
  if (fork() == 0) {
    start(exit_later, NULL);
    syscall(SYS_exit, 0);
  }
  wait(NULL);
  if (fork() == 0) pthread_join(start(exec_shell, NULL), NULL);
  wait(NULL);
  for (int i = 0; i < 20; i++) {
    if (fork() == 0) {
      for (int j = 0; j < 4; j++) start(spin_for_ever, NULL);
      _exit(3);
    }
    wait(NULL);
  }
}

static void ignore(int signal) {}

// Sends SIGUSR1 in each of the ways that there are.
static void kills(void) {
  siginfo_t info = {.si_code = SI_QUEUE};
  int me = getpid();
  signal(SIGUSR1, ignore);
  must(kill(me, SIGUSR1));
  must(syscall(SYS_tkill, me, SIGUSR1));
  must(syscall(SYS_tgkill, me, me, SIGUSR1));
  must(sigqueue(me, SIGUSR1, (union sigval){0}));
  must(syscall(SYS_rt_tgsigqueueinfo, me, me, SIGUSR1, &info));
  must(syscall(SYS_pidfd_send_signal, must(syscall(SYS_pidfd_open, me, 0)), SIGUSR1, NULL, 0));
  must(syscall(SYS_pidfd_send_signal, must(open("/proc/self", O_RDONLY)), SIGUSR1, NULL, 0));
  syscall(SYS_pidfd_send_signal, 999, SIGUSR2, NULL, 0);
}

// Has the kernel raise signals.
static void raises(void) {
  int ends[2];
  timer_t timer;
  sigset_t term;
  signal(SIGALRM, ignore);
  signal(SIGUSR2, ignore);
  signal(SIGPIPE, SIG_IGN);
  must(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000}}, NULL));
  must(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2}, &timer));
  must(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MS}}, NULL));
  for (int i = 0; i < 3; i++) nap(20);
  must(pipe(ends));
  close(ends[0]);
  if (write(ends[1], "", 1) != -1) abort();
  if (fork() == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    *(volatile char *)8 = 0;
  }
  wait(NULL);
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  sigprocmask(SIG_BLOCK, &term, NULL);
  kill(getpid(), SIGTERM);
  kill(getpid(), SIGTERM);
}

// Sleeps in each of the ways that there are, for 11, 12, 13 ms and so on. Then a child is stopped in its sleep.
static void naps(void) {
  syscall(SYS_nanosleep, &(struct timespec){0, 11 * MS}, NULL);
  poll(NULL, 0, 12);
  ppoll(NULL, 0, &(struct timespec){0, 13 * MS}, NULL);
  select(0, NULL, NULL, NULL, &(struct timeval){0, 14000});
  struct timespec deadline = in_ms(CLOCK_MONOTONIC, 200);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
  poll(NULL, 0, 0);
  poll(&(struct pollfd){.fd = -1}, 1, 15);
  int child = fork();
  if (child == 0) _exit(usleep(600000));
  nap(300);
  kill(child, SIGSTOP);
  waitpid(child, NULL, WUNTRACED);
  kill(child, SIGCONT);
  wait(NULL);
}

KEPT int standard(void *unused) { return 0; }

static int bare(void *unused) { return 0; }

// Starts a thread of C11's and one without the C library, and fails to start a third.
static void threads(void) {
  static char stack[16 * PAGE];
  thrd_t thread;
  pthread_attr_t huge;
  thrd_create(&thread, standard, NULL);
  thrd_join(thread, NULL);
  pthread_attr_init(&huge);
  pthread_attr_setstacksize(&huge, 1L << 60);
  if (pthread_create(&thread, &huge, spin_for_ever, NULL) == 0) abort();
  must(clone(bare, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, NULL));
}

static void set_uid(void) { execl("./privileged", "privileged", "nothing", NULL); }

static void nothing(void) {}

static char *new_pages(long n, int flags) {
  return mmap(NULL, n * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

// Three processes idle while a fourth uses up the memory.
static void hogs(void) {
  for (int i = 0; i < 3; i++)
    if (fork() == 0) _exit(pause());
  memset(new_pages(100000, 0), 1, 100000L * PAGE);
}

// Takes 300 faults itself and has the kernel take 400, in a thread whose name nothing else has.
static void faults(void) {
  struct rusage before, after;
  char *pages = new_pages(300, 0);
  madvise(pages, 300 * PAGE, MADV_NOHUGEPAGE);
  pthread_setname_np(pthread_self(), "warming");
  getrusage(RUSAGE_SELF, &before);
  pthread_setname_np(pthread_self(), "faulting");
  for (int i = 0; i < 300; i++) pages[i * PAGE] = 1;
  new_pages(400, MAP_POPULATE);
  pthread_setname_np(pthread_self(), "done");
  getrusage(RUSAGE_SELF, &after);
  tell("faults", after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
}

static void use_cpu(long ns) {
  for (long until = ns_of(CLOCK_THREAD_CPUTIME_ID) + ns; ns_of(CLOCK_THREAD_CPUTIME_ID) < until;)
    for (volatile int i = 0; i < 5000; i++) {}
}

static long ran_ns, waited_ns, deadline;

// Adds the calling thread's times to the totals, or subtracts them.
static void *add_schedstat(int sign) {
  long ran, waited;
  FILE *file = fopen("/proc/thread-self/schedstat", "r");
  if (fscanf(file, "%ld %ld", &ran, &waited) != 2) abort();
  __sync_fetch_and_add(&ran_ns, sign * ran);
  __sync_fetch_and_add(&waited_ns, sign * waited);
  return NULL;
}

static void *work_steadily(void *unused) {
  while (ns_of(CLOCK_MONOTONIC) < deadline) use_cpu(MS);
  return add_schedstat(1);
}

static void stay_on_cpu(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  must(sched_setaffinity(0, sizeof one, &one));
}

static void *work_in_bursts(void *unused) {
  while (ns_of(CLOCK_MONOTONIC) < deadline) {
    use_cpu(MS);
    nap(100);
  }
  return add_schedstat(1);
}

// Two steady threads and six others share one CPU for two seconds.
static void queue(void) {
  pthread_t all[8];
  add_schedstat(-1);
  long ran_before = -ran_ns, waited_before = -waited_ns;
  stay_on_cpu();
  deadline = ns_of(CLOCK_MONOTONIC) + 2000 * MS;
  for (int i = 0; i < 8; i++) all[i] = start(i < 2 ? work_steadily : work_in_bursts, NULL);
  for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
  add_schedstat(1);
  // Of the time before this function, only the part since the exec was traced.
  tell_range("ran-us", ran_ns / 1000, (ran_ns + ran_before) / 1000);
  tell_range("waited-us", waited_ns / 1000, (waited_ns + waited_before) / 1000);
}

static int ends[2];

static void *doze(void *unused) {
  must(setpriority(PRIO_PROCESS, gettid(), 19));
  while (ns_of(CLOCK_MONOTONIC) < deadline) nap(50);
  return add_schedstat(1);
}

// Eight threads wake for a moment now and then. Beside a thread of far greater weight, that moment is much more
// than their share, so the kernel leaves them on the queue while they sleep.
static void delayed(void) {
  pthread_t all[8];
  stay_on_cpu();
  add_schedstat(-1);
  deadline = ns_of(CLOCK_MONOTONIC) + 1600 * MS;
  for (int i = 0; i < 8; i++) all[i] = start(doze, NULL);
  nap(100);
  must(setpriority(PRIO_PROCESS, gettid(), -2));
  work_steadily(NULL);
  for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
  // The time that threads have waited is the integral of the queue's length, which a sampler at 99 Hz adds up.
  // By chance it may find half a thread more in each sample. It finds less, by any amount, if the emulator
  // has to wait for a CPU and misses samples.
  tell_range("waiting-samples", 1, waited_ns * 99 / (1000 * MS) + 75);
}

KEPT void wake_reader(void) { must(write(ends[1], "", 1)); }

static void *write_later(void *unused) {
  pthread_setname_np(pthread_self(), "waker");
  nap(400);
  wake_reader();
  return NULL;
}

static void wakes(void) {
  char byte;
  must(pipe(ends));
  pthread_t writer = start(write_later, NULL);
  long began = ns_of(CLOCK_MONOTONIC);
  must(read(ends[0], &byte, 1));
  tell("blocked-us", (ns_of(CLOCK_MONOTONIC) - began) / 1000);
  pthread_join(writer, NULL);
}

// Waits three times on one futex. A wait on a value that has changed, and a wake, do not sleep.
KEPT void futexes(void) {
  static unsigned word;
  struct timespec deadline = in_ms(CLOCK_MONOTONIC, 200), later = in_ms(CLOCK_MONOTONIC, 300);
  long began = ns_of(CLOCK_MONOTONIC);
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 100 * MS});
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
  syscall(SYS_futex_waitv, &(struct futex_waitv){.uaddr = (long)&word, .flags = FUTEX_32}, 1, 0, &later, CLOCK_MONOTONIC);
  tell("waited-ns", ns_of(CLOCK_MONOTONIC) - began);
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL);
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static volatile int steps;

KEPT void *reader(void *unused) {
  steps += pthread_rwlock_rdlock(&rwlock);
  steps += pthread_rwlock_unlock(&rwlock);
  return NULL;
}

KEPT void *impatient(void *unused) {
  struct timespec deadline = in_ms(CLOCK_REALTIME, 150);
  steps += pthread_mutex_timedlock(&mutex, &deadline);
  return NULL;
}

KEPT void writer(void) {
  steps += pthread_rwlock_wrlock(&rwlock);
  pthread_t thread = start(reader, NULL);
  nap(250);
  steps += pthread_rwlock_unlock(&rwlock);
  pthread_join(thread, NULL);
}

// The mutex is held until the outer release.
KEPT void recursive(void) {
  steps += pthread_mutex_trylock(&mutex);
  steps += pthread_mutex_lock(&mutex);
  steps += pthread_mutex_unlock(&mutex);
  pthread_join(start(impatient, NULL), NULL);
  steps += pthread_mutex_unlock(&mutex);
}

// The mutex is free during the wait.
KEPT void conditional(void) {
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  struct timespec deadline = in_ms(CLOCK_REALTIME, 200);
  steps += pthread_mutex_lock(&mutex);
  steps += pthread_cond_timedwait(&never, &mutex, &deadline);
  steps += pthread_mutex_unlock(&mutex);
}

static void locks(void) {
  for (int i = 0; i < 3; i++) writer();
  recursive();
  conditional();
}

static void deadlock(void) {
  pthread_rwlock_wrlock(&rwlock);
  pthread_join(start(reader, NULL), NULL);
}

static int shared_file;

static void *write_missing_page(void *page) { return (void *)must(write(shared_file, page, 1)); }

static void *seek(void *unused) {
  long began = ns_of(CLOCK_MONOTONIC);
  must(lseek(shared_file, 0, SEEK_SET));
  tell("mutex-ns", ns_of(CLOCK_MONOTONIC) - began);
  return NULL;
}

static void *write_at_start(void *unused) {
  long began = ns_of(CLOCK_MONOTONIC);
  must(pwrite(shared_file, "", 1, 0));
  tell("rwsem-ns", ns_of(CLOCK_MONOTONIC) - began);
  return NULL;
}

// A write stops at a page fault while it holds the mutex of the file's position and the rwsem of its inode.
static void kernel_locks(void) {
  char *page = new_pages(1, 0);
  struct uffd_msg fault;
  int handler = must(syscall(SYS_userfaultfd, 0));
  must(ioctl(handler, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
  must(ioctl(handler, UFFDIO_REGISTER, &(struct uffdio_register){{(long)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING}));
  shared_file = must(open("/tmp", O_TMPFILE | O_RDWR, 0600));
  pthread_t holder = start(write_missing_page, page);
  must(read(handler, &fault, sizeof fault));
  pthread_t first = start(seek, NULL), second = start(write_at_start, NULL);
  nap(500);
  close(handler);
  pthread_join(holder, NULL);
  pthread_join(first, NULL);
  pthread_join(second, NULL);
}

static void opens(void) {
  for (int i = 0; i < 5000; i++) close(must(open("/", O_RDONLY)));
}

KEPT void *keep(void *block) { return block; }

// Each leak has a size of its own.
KEPT void leaks(void) {
  void *aligned;
  keep(realloc(keep(malloc(1001)), 1L << 60));
  keep(valloc(1002));
  keep(realloc(keep(calloc(1, 5)), 1003));
  if (posix_memalign(&aligned, 64, 1004) != 0) abort();
  keep(reallocarray(NULL, 5, 201));
  keep(malloc(50000000));
  free(keep(malloc(60000000)));
  keep(new_pages(3, 0));
  munmap(new_pages(10, 0) + 2 * PAGE, PAGE + 1);
  keep(mremap(new_pages(1, 0), PAGE, 5 * PAGE, MREMAP_MAYMOVE));
  munmap(new_pages(7, 0), 7 * PAGE);
}

static void *churn(void *unused) {
  for (int i = 0; i < 300; i++) {
    free(keep(realloc(keep(malloc(200000)), 400000)));
    munmap(new_pages(2, 0), 2 * PAGE);
  }
  return keep(malloc(1006));
}

// Threads get the addresses that others have only just freed.
static void churns(void) {
  pthread_t all[4];
  for (int i = 0; i < 4; i++) all[i] = start(churn, NULL);
  for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

KEPT void *hang(void *unused) { return keep((void *)(long)pause()); }

static void hangs(void) {
  pthread_t first = start(hang, NULL);
  start(hang, NULL);
  nap(300);
  must(creat("asleep", 0600));
  pthread_join(first, NULL);
}

int main(int count, char **words) {
  return RUN_ACTION(words[1],
    ACTION(exits), ACTION(kills), ACTION(raises), ACTION(naps), ACTION(threads), ACTION(set_uid), ACTION(nothing),
    ACTION(hogs), ACTION(faults), ACTION(queue), ACTION(wakes), ACTION(futexes), ACTION(locks), ACTION(deadlock),
    ACTION(kernel_locks), ACTION(opens), ACTION(leaks), ACTION(delayed), ACTION(churns),
    ACTION(hangs));
}
