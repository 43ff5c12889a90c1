// Makes the system calls, signals and execs that the tests of trace, syscount and execsnoop look for. The first argument
// names one of the functions at the end of this file.
// Link with: -pthread
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "actions.h"

// Some calls are meant to fail, or to overwrite their own inputs.
#pragma GCC diagnostic ignored "-Wunused-result"
#pragma GCC diagnostic ignored "-Wrestrict"
#pragma GCC diagnostic ignored "-Wstringop-overread"

static char buffer[256];

static void publish(const char *name, int number) {
  FILE *file = fopen("new", "w");
  fprintf(file, "%d\n", number);
  fclose(file);
  rename("new", name);
}

static void files(void) {
  struct stat about;
  struct statx more;
  struct statfs system;
  struct iovec out[] = {{"first\n", 6}, {"\1\0002 second, and longer than what is shown", 41}};
  struct iovec in[] = {{buffer, 4}, {buffer + 4, 100}, {buffer + 104, 10}};
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 2, .l_len = 5};
  off_t offset = 1;
  int count, fd = open("file", O_RDWR | O_CREAT | O_TRUNC | O_SYNC, 0640), null = open("/dev/null", O_WRONLY | O_CLOEXEC);
  writev(fd, out, 2), lseek(fd, 0, SEEK_SET), readv(fd, in, 3), preadv(fd, in, 1, 2), pwrite(fd, "\377\"\\", 3, 1);
  fstat(null, &about), lstat(".", &about), fstatfs(fd, &system), statx(AT_FDCWD, "file", AT_STATX_DONT_SYNC, STATX_SIZE, &more);
  fcntl(fd, F_SETLK, &lock), fcntl(fd, F_GETLK, &lock), fcntl(fd, F_GETFL), fcntl(null, F_GETFD), fcntl(fd, F_SETFL, O_APPEND);
  close(fcntl(fd, F_DUPFD_CLOEXEC, 20)), close(dup3(fd, 30, O_CLOEXEC)), flock(fd, LOCK_EX | LOCK_NB);
  ioctl(fd, FIONREAD, &count), ioctl(fd, _IOR('z', 99, int), &count), sendfile(null, fd, &offset, 3);
  posix_fadvise(fd, 0, 10, POSIX_FADV_DONTNEED), fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 10), ftruncate(fd, 4), fchmod(fd, 04755);
  fchown(fd, -1, 0), umask(027), futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {5, 6}});
  fsetxattr(fd, "user.a", "value", 5, XATTR_CREATE), fgetxattr(fd, "user.a", buffer, 100);
  mkdir("folder", 0700), symlink("a target that is longer than data may be", "folder/link"), readlink("folder/link", buffer, 100);
  renameat2(AT_FDCWD, "folder/link", AT_FDCWD, "link", RENAME_NOREPLACE), unlink("link"), unlinkat(AT_FDCWD, "folder", AT_REMOVEDIR);
  mkfifo("fifo", 0600), unlink("fifo"), access("file", R_OK | X_OK), getcwd(buffer, sizeof buffer), read(-1, buffer, 1), write(null, (void *)8, 1);
  syscall(SYS_openat2, AT_FDCWD, "file", &(struct open_how){.flags = O_PATH, .resolve = RESOLVE_BENEATH}, sizeof(struct open_how));
  inotify_add_watch(inotify_init1(IN_CLOEXEC), ".", IN_CREATE | IN_DELETE), memfd_create("name", MFD_CLOEXEC);
  char *memory = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, 4096, MADV_DONTNEED), msync(memory, 4096, MS_ASYNC), munmap(mremap(memory, 8192, 16384, MREMAP_MAYMOVE), 16384);
}

static void sockets(void) {
  int pair[2], value = 1;
  socklen_t size = sizeof value;
  socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair);
  union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  struct iovec out = {"message", 7}, in = {buffer, 100};
  struct msghdr message = {.msg_iov = &out, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  sendmsg(pair[0], &message, MSG_NOSIGNAL);
  message.msg_iov = &in;
  recvmsg(pair[1], &message, MSG_CMSG_CLOEXEC);
  struct mmsghdr sent[2] = {{{.msg_iov = &out, .msg_iovlen = 1}}, {{.msg_iov = &out, .msg_iovlen = 1}}}, got[3] = {{{.msg_iov = &in, .msg_iovlen = 1}}};
  sendmmsg(pair[0], sent, 2, 0), recvmmsg(pair[1], got, 1, 0, NULL);
  getsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &value, &size), setsockopt(pair[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 2}, sizeof(struct linger));
  connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&(struct sockaddr_un){AF_UNIX, "no-such-socket"}, sizeof(struct sockaddr_un));

  int udp = socket(AF_INET6, SOCK_DGRAM, IPPROTO_UDP);
  struct sockaddr_in6 own = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  struct sockaddr_storage peer;
  if (bind(udp, (struct sockaddr *)&own, sizeof own) == 0) {
    size = sizeof own, getsockname(udp, (struct sockaddr *)&own, &size), sendto(udp, "ping", 4, 0, (struct sockaddr *)&own, size);
    size = sizeof peer, recvfrom(udp, buffer, 100, 0, (struct sockaddr *)&peer, &size);
  }

  struct pollfd polled[] = {{pair[0], POLLIN}, {-1}, {pair[1], POLLIN | POLLOUT}};
  poll(polled, 3, 0), poll(polled, 1, 1), ppoll(polled, 3, &(struct timespec){5, 0}, NULL);
  fd_set set;
  FD_ZERO(&set);
  FD_SET(pair[0], &set), FD_SET(pair[1], &set), select(pair[1] + 1, &set, NULL, NULL, &(struct timeval){5, 0});
  struct epoll_event events[4];
  int epoll = epoll_create1(EPOLL_CLOEXEC);
  epoll_ctl(epoll, EPOLL_CTL_ADD, pair[1], &(struct epoll_event){EPOLLIN | EPOLLET, {.u64 = 77}});
  epoll_wait(epoll, events, 4, 10), epoll_wait(epoll, events, 4, 0), epoll_ctl(epoll, EPOLL_CTL_DEL, pair[1], NULL), shutdown(pair[0], SHUT_WR);
}

static void handle(int signal) { (void)signal; }

static void signals_and_time(void) {
  sigset_t set;
  siginfo_t info;
  struct timespec time = {5, 0};
  struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
  sigaddset(&action.sa_mask, SIGTERM), sigaction(SIGALRM, &action, NULL), sigaction(SIGUSR1, &action, &action);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200000}}, NULL), nanosleep(&time, &time);
  sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = (void *)5}), raise(SIGUSR1);
  sigemptyset(&set), sigaddset(&set, SIGUSR2), sigaddset(&set, SIGRTMIN + 1), signalfd(-1, &set, SFD_CLOEXEC);
  sigprocmask(SIG_BLOCK, &set, &set), kill(getpid(), SIGUSR2), sigpending(&set), sigtimedwait(&set, &info, &time);
  sigaltstack(&(stack_t){malloc(65536), 0, 65536}, &(stack_t){0});
  timerfd_settime(timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK), TFD_TIMER_ABSTIME, &(struct itimerspec){{1, 2}, {3, 4}}, NULL);
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time), eventfd(3, EFD_SEMAPHORE);
  int word = 0;
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 1000}), syscall(SYS_futex, &word, FUTEX_WAKE, 1);
}

static void processes(void) {
  struct rlimit limit;
  struct rusage usage;
  siginfo_t info;
  cpu_set_t cpus;
  uid_t ids[3];
  int status;
  getrlimit(RLIMIT_NOFILE, &limit), setrlimit(RLIMIT_CORE, &(struct rlimit){0, 2048}), getrusage(RUSAGE_SELF, &usage);
  sched_getaffinity(0, sizeof cpus, &cpus), sched_setaffinity(0, sizeof cpus, &cpus), getpriority(PRIO_PROCESS, 0);
  getresuid(ids, ids + 1, ids + 2), uname(&(struct utsname){0}), sysinfo(&(struct sysinfo){0}), times(&(struct tms){0});
  prctl(PR_SET_NAME, "renamed"), prctl(PR_CAPBSET_READ, 21), prctl(PR_SET_PDEATHSIG, SIGKILL), syscall(999, 1L, 2L, 3L, 4L, 5L, 6L);
  if (fork() == 0) _exit(3);
  wait4(-1, &status, 0, &usage);
  if (fork() == 0) *(volatile int *)16 = 0;
  waitid(P_ALL, 0, &info, WEXITED);
  if (fork() == 0) raise(SIGTERM);
  wait(&status);
}

static void wide(void) { files(), sockets(), signals_and_time(), processes(); }

static void *answer(void *connection) {
  static const char response[] = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nhello\n";
  char request[1024];
  int fd = (long)connection;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  recv(fd, request, sizeof request, 0), send(fd, response, sizeof response - 1, MSG_NOSIGNAL), close(fd);
  return NULL;
}

// Answers three requests on the loopback interface, each in a thread of its own. The file "port" says where.
static void serve(void) {
  struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr_storage peer;
  socklen_t size = sizeof address;
  pthread_t threads[3];
  int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  alarm(120);
  bind(listener, (struct sockaddr *)&address, size), listen(listener, 8), getsockname(listener, (struct sockaddr *)&address, &size);
  publish("port", ntohs(address.sin_port));
  for (int i = 0; i < 3; i++) {
    size = sizeof peer;
    pthread_create(&threads[i], NULL, answer, (void *)(long)accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC));
  }
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

// Seccomp refuses mkdirat and execve with EPERM, five times and once, and then kills the process in chdir.
static void confined(void) {
  struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 3, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 2, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
  };
  char folder[] = "refused", program[] = "/bin/true", *words[] = {program, NULL};
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
  for (int i = 0; i < 5; i++) mkdirat(AT_FDCWD, folder, 0700), getppid();
  execv(program, words);
  chdir(folder);
}

// Returns a copy of a string on a page that the process has not touched, as a forked child's literals are.
static char *untouched(const char *text) {
  int fd = memfd_create("text", MFD_CLOEXEC);
  write(fd, text, strlen(text) + 1);
  return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void *exec_in_thread(void *unused) {
  execl("/bin/echo", "echo", "from-thread", NULL);
  return unused;
}

// Starts six programs, each in another way, and fails to start one. It needs the script ./script.
static void execs(void) {
  pthread_t thread;
  pid_t child;
  for (int way = 0; way < 6; way++) {
    if (fork() == 0) {
      if (way == 0) execl("/bin/echo", "echo", "hello", NULL);
      if (way == 1) execl(untouched("/bin/echo"), untouched("echo"), untouched("two words"), "", NULL);
      if (way == 2) execl(untouched("./script"), "script", untouched("argument"), NULL);
      if (way == 3) syscall(SYS_execveat, open("/bin/echo", O_PATH), untouched(""), (char *[]){"echo", "by-descriptor", NULL}, NULL, AT_EMPTY_PATH);
      if (way == 4) pthread_create(&thread, NULL, exec_in_thread, NULL), pause();
      char *missing = untouched("/no/such/program");
      execl(missing, missing, NULL);
      _exit(0);
    }
    wait(NULL);
  }
  posix_spawn(&child, "/bin/echo", NULL, NULL, (char *[]){"echo", "spawned", NULL}, environ);
  wait(NULL);
}

// Without a tracer that uses ptrace, the kernel delivers none of these signals.
static void undelivered(void) {
  int ends[2];
  signal(SIGPIPE, SIG_IGN), pipe(ends), close(ends[0]), write(ends[1], "x", 1);
  for (int i = 0; i < 2; i++) {
    pid_t child = fork();
    if (child == 0) pause();
    kill(child, i == 0 ? SIGTERM : SIGKILL), wait(NULL);
  }
}

static void *wait_for_input(void *fd) {
  poll(&(struct pollfd){(long)fd, POLLIN}, 1, 120000);
  return NULL;
}

// Two threads block until something is written to the FIFO "wake". The file "pid" appears just before.
static void blocked(void) {
  pthread_t thread;
  char byte;
  mkfifo("wake", 0600);
  long fd = open("wake", O_RDWR);
  int ends[2];
  alarm(120), pipe(ends);
  pthread_create(&thread, NULL, wait_for_input, (void *)(long)ends[0]);
  publish("pid", getpid());
  read(fd, &byte, 1), write(ends[1], &byte, 1), pthread_join(thread, NULL);
}

int main(int count, char **words) {
  return RUN_ACTION(words[1],
    ACTION(wide), ACTION(serve), ACTION(confined), ACTION(execs), ACTION(undelivered), ACTION(blocked));
}
