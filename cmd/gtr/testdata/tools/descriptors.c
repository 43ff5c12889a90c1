// Uses descriptors of the kinds that have no ordinary path. With an argument, it waits on some of them until SIGTERM.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HIGH_FD = 40 };

static void wake(int signal) {}

static void pass(int first, int second) {
  int ends[2], on = 1, passed[] = {first, second};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  char byte = 0;
  struct cmsghdr control[8] = {{CMSG_LEN(sizeof passed), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(control), passed, sizeof passed);
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_SPACE(sizeof passed)};
  sendmsg(ends[0], &message, 0);
  message.msg_controllen = sizeof control;
  recvmsg(ends[1], &message, 0);
}

int main(int argc, char **argv) {
  int process = syscall(SYS_pidfd_open, getpid(), 0), gone = open("a<b>", O_RDWR | O_CREAT, 0600);
  unlink("a<b>");
  int udp = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in peer = {AF_INET, htons(9), {inet_addr("127.0.0.9")}};
  connect(udp, (void *)&peer, sizeof peer);
  signal(SIGTERM, wake);
  FILE *pid = fopen("pid", "w");
  fprintf(pid, "%d\n", getpid());
  fclose(pid);
  if (argc > 1) {
    poll((struct pollfd[]){{udp, POLLIN}, {process, POLLIN}, {gone, POLLPRI}}, 3, 60000);
    return 0;
  }

  close(process), close(gone), close(open("/proc/self/ns/net", O_RDONLY)), close(memfd_create("scratch", 0));
  int ends[2];
  if (pipe(ends) != 0) return 1;
  dup2(open("/dev/null", O_RDONLY), HIGH_FD);
  fd_set set = {0};
  FD_SET(ends[0], &set);
  FD_SET(HIGH_FD, &set);
  select(HIGH_FD + 1, &set, NULL, NULL, NULL);
  pass(HIGH_FD, ends[0]);
}
