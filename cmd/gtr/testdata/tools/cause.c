// cause makes the things happen that the tools report: cause ACTION [ARGUMENT].
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "actions.h"

#define KEPT __attribute__((noipa))
#define PAGE 4096

static char data[65536] __attribute__((aligned(PAGE)));
static const char *argument;

static long must(long result) {
  if (result < 0) abort();
  return result;
}

static void nap(long ms) { nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL); }

static long cpu_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

static void in_threads(int n, void *(*start)(void *)) {
  pthread_t threads[8];
  for (int i = 0; i < n; i++) pthread_create(&threads[i], NULL, start, NULL);
  for (int i = 0; i < n; i++) pthread_join(threads[i], NULL);
}

KEPT void *worker(void *unused) { return unused; }

static void family(void) {
  in_threads(2, worker);
  for (int i = 0; i < 3; i++) {
    if (fork() == 0) _exit(i == 2 ? raise(SIGKILL) : 7 * i);
    wait(NULL);
  }
}

static void signals(void) {
  signal(SIGUSR1, SIG_IGN);
  kill(getpid(), SIGUSR1);
  kill(getpid(), 99);
}

static void privileges(void) {
  must(setresuid(1, 2, 3));
  if (setuid(0) == 0 || nice(-1) != -1) abort();
}

KEPT void sleeper(void) {
  nap(200);
  data[0]++;
}

static void files(void) {
  struct stat status;
  int fd = must(open("data", O_CREAT | O_RDWR, 0600));
  for (int i = 0; i < 3; i++) must(write(fd, data, 1000));
  must(fsync(fd));
  must(pread(fd, data, 2048, 0));
  stat("data", &status);
  stat("no-such-name", &status);
  close(fd);
  nap(100);
  must(unlink("data"));
}

static void disk(void) {
  int fd = must(open(argument, O_RDWR | O_DIRECT));
  for (int i = 0; i < 5; i++) must(pread(fd, data, 8192, i * 65536));
  must(pwrite(fd, data, 32768, 1 << 20));
  must(fsync(fd));
}

static void cache(void) {
  int fd = must(open(argument, O_RDWR));
  posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
  for (int round = 0; round < 3; round++)
    for (int i = 0; i < 200; i++) must(pread(fd, data, PAGE, i * 2 * PAGE));
  for (int i = 0; i < 50; i++) must(pwrite(fd, data, PAGE, (1000 + i) * PAGE));
  sync();
}

KEPT void *hot(void *unused) {
  while (cpu_ms() < 400)
    for (volatile int i = 0; i < 200000; i++) {}
  return unused;
}

// Three threads take turns on the first CPU that the process may use.
static void spin(void) {
  cpu_set_t allowed, one = {0};
  int cpu = 0;
  sched_getaffinity(0, sizeof allowed, &allowed);
  while (!CPU_ISSET(cpu, &allowed)) cpu++;
  CPU_SET(cpu, &one);
  must(sched_setaffinity(0, sizeof one, &one));
  in_threads(3, hot);
}

KEPT void *keep(void *block) { return block; }

KEPT void leaky(void) {
  for (int i = 0; i < 3; i++) keep(malloc(1234));
  data[0]++;
}

static void clean(void) {
  void *aligned;
  free(keep(realloc(keep(malloc(10)), 100000)));
  free(keep(calloc(3, 5)));
  free(keep(aligned_alloc(64, 128)));
  if (posix_memalign(&aligned, 64, 100) == 0) free(keep(aligned));
}

static char *new_pages(int n) {
  char *pages = mmap(NULL, n * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, n * PAGE, MADV_NOHUGEPAGE);
  return pages;
}

KEPT void touch(volatile char *pages, int n) {
  for (int i = 0; i < n; i++) pages[i * PAGE] = 1;
}

static void faults(void) {
  for (int i = 0; i < 4; i++) touch(new_pages(250), 250);
}

static void swap(void) {
  char *pages = new_pages(64);
  touch(pages, 64);
  nap(100);
  must(madvise(pages, 64 * PAGE, MADV_PAGEOUT));
  touch(pages, 64);
}

static void hog(void) { touch(new_pages(100000), 100000); }

static struct sockaddr_in address = {AF_INET};

// Returns a socket at a free port of 127.0.0.9, which goes to the variable address.
static int bound(void) {
  int fd = must(socket(AF_INET, SOCK_STREAM, 0));
  address.sin_addr.s_addr = inet_addr("127.0.0.9");
  must(bind(fd, &address, sizeof address));
  getsockname(fd, &address, &(socklen_t){sizeof address});
  return fd;
}

static int dial(int flags) {
  int fd = must(socket(AF_INET, SOCK_STREAM | flags, 0));
  connect(fd, &address, sizeof address);
  return fd;
}

static void talk(void) {
  int listener = bound();
  must(listen(listener, 5));
  int client = dial(0), server = must(accept(listener, NULL, NULL));
  must(write(client, data, 1000));
  must(recv(server, data, 1000, MSG_WAITALL));
  must(send(server, data, 300, 0));
  must(recv(client, data, 300, MSG_WAITALL));
  nap(100);
  close(client);
  must(read(server, data, 1));
  close(server);
  nap(100);
}

// The backlog takes two connections, so the third's SYN is sent again after a second.
static void overflow(void) {
  must(listen(bound(), 1));
  dial(0);
  dial(0);
  dial(SOCK_NONBLOCK);
  nap(1500);
}

static void refused(void) {
  bound();
  dial(0);
}

static void local(void) {
  int pair[2];
  must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  must(write(pair[0], "hello there", 11));
  must(read(pair[1], data, 5));
  must(recvmsg(pair[1], &(struct msghdr){.msg_iov = &(struct iovec){data, 100}, .msg_iovlen = 1}, 0));
}

static void lookup(void) {
  struct addrinfo *found;
  getaddrinfo("127.0.0.9", NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

KEPT void *holder(void *unused) {
  pthread_mutex_lock(&mutex);
  nap(400);
  pthread_mutex_unlock(&mutex);
  return keep(unused);
}

static void contend(void) { in_threads(2, holder); }

// The file "from" gives 7000 bytes, the file "to" gets 3000, and a connection carries 4030.
static void transfer(void) {
  int from = must(open("from", O_CREAT | O_RDWR, 0600)), to = must(open("to", O_CREAT | O_WRONLY, 0600)), through[2];
  int listener = bound();
  must(listen(listener, 5));
  int client = dial(0), server = must(accept(listener, NULL, NULL));
  must(ftruncate(from, 7000));
  must(pipe(through));
  must(copy_file_range(from, NULL, to, NULL, 3000, 0));
  must(sendfile(client, from, NULL, 4000));
  struct mmsghdr two[2] = {
    {{.msg_iov = &(struct iovec){data, 10}, .msg_iovlen = 1}}, {{.msg_iov = &(struct iovec){data, 20}, .msg_iovlen = 1}},
  };
  must(sendmmsg(client, two, 2, 0));
  nap(100);
  must(recv(server, data, 500, MSG_PEEK));
  must(recvmmsg(server, two, 2, 0, NULL));
  must(splice(server, NULL, through[1], NULL, 4000, 0));
}

static void batch(void) {
  int pair[2];
  must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
  must(write(pair[0], "one", 3));
  must(write(pair[0], "three", 5));
  struct mmsghdr two[2] = {
    {{.msg_iov = &(struct iovec){data, 9}, .msg_iovlen = 1}}, {{.msg_iov = &(struct iovec){data + 9, 9}, .msg_iovlen = 1}},
  };
  must(recvmmsg(pair[1], two, 2, 0, NULL));
}

// One AIO request, and one empty one of io_uring if the kernel allows that.
static void asynchronous(void) {
  aio_context_t context = 0;
  struct iocb request = {.aio_fildes = must(open("data", O_CREAT | O_RDWR, 0600)), .aio_buf = (long)data, .aio_nbytes = 10};
  must(syscall(SYS_io_setup, 1, &context));
  must(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}));
  struct io_uring_params params = {0};
  int ring = syscall(SYS_io_uring_setup, 1, &params);
  if (ring < 0) return;
  char *queue = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  *(volatile unsigned *)(queue + params.sq_off.tail) = 1;
  must(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0));
}

// The socket listens from before the run on, and only a process outside it makes any call.
static void idle(void) {
  must(listen(bound(), 5));
  if (fork() == 0) {
    for (int fd = 0; fd < 10; fd++) close(fd);
    if (fork() != 0) _exit(0);
    while (access("go", F_OK) != 0) nap(20);
    dial(0);
    _exit(creat("dialled", 0600) < 0);
  }
  wait(NULL);
  must(creat("listening", 0600));
  while (access("dialled", F_OK) != 0) nap(20);
}

static int gate[2];
static volatile int waiting;

KEPT void *queuer(void *unused) {
  char byte;
  __sync_fetch_and_add(&waiting, 1);
  must(read(gate[0], &byte, 1));
  return unused;
}

// Many threads wait on a pipe. Closing it wakes them all under one lock, with interrupts off.
static void crowd(void) {
  int n = atoi(argument);
  pthread_t *threads = calloc(n, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16 * PAGE);
  pthread_attr_setguardsize(&small, 0);
  must(pipe(gate));
  for (int i = 0; i < n; i++) must(-pthread_create(&threads[i], &small, queuer, NULL));
  do nap(100);
  while (waiting < n);
  close(gate[1]);
  for (int i = 0; i < n; i++) pthread_join(threads[i], NULL);
}

static void leak(void) {
  clean();
  leaky();
  data[0]++;
}

int main(int count, char **words) {
  argument = words[2];
  return RUN_ACTION(words[1],
    ACTION(family), ACTION(signals), ACTION(privileges), ACTION(sleeper), ACTION(files), ACTION(disk), ACTION(cache),
    ACTION(spin), ACTION(leak), ACTION(clean), ACTION(faults), ACTION(swap), ACTION(hog), ACTION(talk),
    ACTION(overflow), ACTION(refused), ACTION(local), ACTION(lookup), ACTION(contend), ACTION(crowd),
    ACTION(transfer), ACTION(batch), ACTION(asynchronous), ACTION(idle));
}
