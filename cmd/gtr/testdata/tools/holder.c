// Holds tasks, files and sockets of every kind, writes its pid to the file "ready", and waits to be killed.
// Link with: -pthread
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int checked(long result, const char *what) {
  if (result < 0) {
    perror(what);
    exit(1);
  }
  return result;
}
#define MUST(call) checked(call, #call)

static void *sleep_forever(void *unused) {
  for (;;) pause();
  return unused;
}

static void hold_files(void) {
  int ends[2], file = MUST(open("a file", O_CREAT | O_RDWR, 0600));
  MUST(write(file, "12345", 5));
  MUST(lseek(file, 2, SEEK_SET));
  MUST(open("gone", O_CREAT | O_WRONLY, 0600));
  MUST(unlink("gone"));
  MUST(open("/", O_DIRECTORY));
  MUST(open("/proc/self/ns/net", O_RDONLY));
  MUST(pipe(ends));
  MUST(eventfd(0, 0));
  MUST(memfd_create("scratch", 0));
  MUST(syscall(SYS_pidfd_open, getpid(), 0));
  MUST(dup2(file, 900));
}

// Leaves a listener with one connection to accept, and a connection with three bytes to read.
static void hold_connection(int family, int type, void *address, socklen_t size) {
  int server = MUST(socket(family, type, 0)), client = MUST(socket(family, type, 0));
  MUST(bind(server, address, size));
  MUST(getsockname(server, address, &size));
  if (type == SOCK_STREAM) MUST(listen(server, 7));
  MUST(connect(client, address, size));
  MUST(write(client, "abc", 3));
  if (type != SOCK_STREAM) return;
  MUST(accept(server, NULL, NULL));
  MUST(connect(MUST(socket(family, type, 0)), address, size));
}

static void hold_sockets(void) {
  for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
    struct sockaddr_in four = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    struct sockaddr_un local = {AF_UNIX};
    int length = type == SOCK_STREAM ? sprintf(local.sun_path, "stream") : 1 + sprintf(local.sun_path + 1, "holder");
    hold_connection(AF_INET, type, &four, sizeof four);
    hold_connection(AF_INET6, type, &six, sizeof six);
    hold_connection(AF_UNIX, type, &local, sizeof local.sun_family + length);
  }
}

int main(void) {
  siginfo_t unused;
  pid_t ended = MUST(fork());
  if (!ended) return 0;
  MUST(waitid(P_PID, ended, &unused, WEXITED | WNOWAIT));
  pid_t stopped = MUST(fork());
  if (!stopped) return nice(5) < 0 || setuid(1234) || prctl(PR_SET_PDEATHSIG, SIGKILL) || raise(SIGSTOP);
  MUST(waitid(P_PID, stopped, &unused, WSTOPPED));
  pthread_t thread;
  pthread_create(&thread, NULL, sleep_forever, NULL);

  // Its sockets are in a network namespace that gtr is not in.
  MUST(unshare(CLONE_NEWNET));
  struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  MUST(ioctl(MUST(socket(AF_UNIX, SOCK_DGRAM, 0)), SIOCSIFFLAGS, &loopback));
  hold_files();
  hold_sockets();
  char command[80];
  sprintf(command, "echo %d >pid; mv pid ready", getpid());
  if (system(command)) return 1;
  sleep_forever(NULL);
}
