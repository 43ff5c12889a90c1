// storage uses files and disks in each of the ways that the kernel offers: storage ACTION [ARGUMENT...].
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/dm-ioctl.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "actions.h"

#define PAGE 4096
#define MB (1 << 20)

static char data[MB] __attribute__((aligned(PAGE)));
static char **arguments;

#define must(call) checked((long)(call), #call)

static long checked(long result, const char *call) {
  if (result >= 0) return result;
  perror(call);
  exit(1);
}

static struct {
  int fd;
  char *queues;
  struct io_uring_sqe *entries;
  struct io_uring_params params;
} ring;

static void start_ring(unsigned flags) {
  ring.params.flags = flags;
  ring.fd = must(syscall(SYS_io_uring_setup, 4, &ring.params));
  ring.queues = (char *)must(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING));
  ring.entries = (void *)must(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES));
  must(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, (int[]){-1, -1}, 2));
}

// Runs one request to its end, and returns its result. The ring's array of indexes stays zero, so entry 0 does for all.
static int run(struct io_uring_sqe request) {
  _Atomic unsigned *tail = (void *)ring.queues + ring.params.sq_off.tail;
  _Atomic unsigned *head = (void *)ring.queues + ring.params.cq_off.head;
  struct io_uring_cqe *results = (void *)ring.queues + ring.params.cq_off.cqes;
  int answered = !(request.flags & IOSQE_CQE_SKIP_SUCCESS);
  ring.entries[0] = request;
  ++*tail;
  must(syscall(SYS_io_uring_enter, ring.fd, 1, answered, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, NULL, 0));
  if (!answered) return 0;
  int result = results[*head % ring.params.cq_entries].res;
  ++*head;
  return result;
}

#define RUN(op, ...) run((struct io_uring_sqe){.opcode = IORING_OP_##op, __VA_ARGS__})

// The file "ringed" is opened twice, synced once, written 3 times for 3000 bytes, and read 4 times for 1000.
static void use_ring(void) {
  int through[2];
  must(pipe(through));
  int fd = must(RUN(OPENAT, .fd = AT_FDCWD, .addr = (long)"ringed", .open_flags = O_CREAT | O_RDWR, .len = 0600));
  for (int i = 0; i < 3; i++) must(RUN(WRITE, .fd = fd, .addr = (long)data, .len = 1000, .off = i * 1000));
  must(RUN(FSYNC, .fd = fd));
  must(RUN(READV, .fd = fd, .addr = (long)&(struct iovec){data, 100}, .len = 1));
  must(RUN(READ, .fd = fd, .addr = (long)data, .len = 5000, .off = 2800, .flags = IOSQE_ASYNC));
  must(RUN(OPENAT, .fd = AT_FDCWD, .addr = (long)"ringed", .file_index = 2));
  must(RUN(READ, .fd = 1, .addr = (long)data, .len = 300, .flags = IOSQE_FIXED_FILE));
  must(RUN(SPLICE, .fd = through[1], .off = -1, .splice_fd_in = fd, .len = 400));
  RUN(OPENAT, .fd = AT_FDCWD, .addr = (long)"not-ringed");
  must(RUN(STATX, .fd = AT_FDCWD, .addr = (long)"ringed", .addr2 = (long)data));
}

static void uring(void) {
  start_ring(0);
  use_ring();
}

static void polled(void) {
  start_ring(IORING_SETUP_SQPOLL);
  use_ring();
}

// The file "queued" is written 4 times for 4000 bytes, synced once, and read once for 500 bytes.
static void aio(void) {
  aio_context_t context = 0;
  struct io_event results[4];
  int fd = must(open("queued", O_CREAT | O_RDWR, 0600));
  must(syscall(SYS_io_setup, 8, &context));
  struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = fd, .aio_buf = (long)data, .aio_nbytes = 1000};
  for (int i = 0; i < 4; i++) {
    request.aio_data = request.aio_offset = i * 1000;
    must(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}));
  }
  must(syscall(SYS_io_getevents, context, 4, 4, results, NULL));
  struct iocb sync = {.aio_lio_opcode = IOCB_CMD_FDSYNC, .aio_fildes = fd};
  struct iocb short_read = {.aio_fildes = fd, .aio_buf = (long)data, .aio_nbytes = 9000, .aio_offset = 3500};
  struct iocb refused = {.aio_fildes = fd, .aio_reserved2 = 1};
  must(syscall(SYS_io_submit, context, 3, (struct iocb *[]){&sync, &short_read, &refused}));
  must(syscall(SYS_io_getevents, context, 2, 2, results, NULL));
}

// One request of each kind whose completion a tracer cannot see.
static void unanswered(void) {
  aio_context_t context = 0;
  int fd = must(open("quiet", O_CREAT | O_RDWR, 0600));
  must(write(fd, data, 10));
  start_ring(0);
  RUN(READ, .fd = fd, .addr = (long)data, .len = 10, .flags = IOSQE_CQE_SKIP_SUCCESS);
  must(syscall(SYS_io_setup, 1, &context));
  struct iocb request = {.aio_fildes = fd, .aio_buf = (long)data, .aio_nbytes = 10};
  must(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}));
}

// Makes a file of some megabytes, none of which is cached unless the file system keeps files in memory.
static int cold_file(const char *name, int megabytes) {
  int fd = must(open(name, O_CREAT | O_RDWR | O_TRUNC, 0600));
  for (int i = 0; i < megabytes; i++) must(write(fd, data, MB));
  must(fsync(fd));
  must(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
  return fd;
}

static void cold(void) { cold_file(arguments[0], atoi(arguments[1])); }

// Touches every page of a file of 4 MB, in an order that depends on the step.
static void touch_pages(int fd, int protection, int advice, int step) {
  volatile char *pages = (char *)must(mmap(NULL, 4 * MB, protection, MAP_SHARED, fd, 0));
  must(madvise((void *)pages, 4 * MB, advice));
  for (int i = 0; i < 4 * MB / PAGE; i++) {
    volatile char *page = pages + i * step * PAGE % (4 * MB);
    if (protection & PROT_WRITE) *page = 1;
    else (void)*page;
  }
  if (protection & PROT_WRITE) must(msync((void *)pages, 4 * MB, MS_SYNC));
}

static void mapped(void) {
  touch_pages(cold_file("in-order", 4), PROT_READ, MADV_SEQUENTIAL, 1);
  touch_pages(cold_file("changed", 4), PROT_READ | PROT_WRITE, MADV_NORMAL, 1);
  touch_pages(cold_file("scattered", 4), PROT_READ, MADV_RANDOM, 389);
  int fd = cold_file("cached", 4);
  for (int i = 0; i < 4; i++) must(pread(fd, data, MB, i * MB));
  touch_pages(fd, PROT_READ, MADV_NORMAL, 389);
}

static void names(void) {
  struct stat status;
  must(mkdir("folder", 0700));
  must(symlink("folder/real", "link"));
  int folder = must(open("folder", O_RDONLY));
  must(openat(folder, "real", O_CREAT | O_WRONLY, 0600));
  must(open("link", O_RDONLY));
  openat(folder, "absent", O_RDONLY);
  open("absent", O_RDONLY);
  stat("", &status);
  must(fstatat(folder, "", &status, AT_EMPTY_PATH));

  int mount_id;
  struct file_handle *handle = (void *)data;
  handle->handle_bytes = MAX_HANDLE_SZ;
  must(name_to_handle_at(folder, "real", handle, &mount_id, 0));
  must(open_by_handle_at(folder, handle, O_RDONLY));
}

static void synchronous(void) {
  int plain = must(open("plain", O_CREAT | O_WRONLY, 0600));
  must(write(plain, data, 10));
  must(pwritev2(plain, &(struct iovec){data, 10}, 1, 0, RWF_DSYNC));
  must(write(must(open("durable", O_CREAT | O_WRONLY | O_DSYNC, 0600)), data, 10));
}

static void every_way(void) {
  uring();
  aio();
  synchronous();
  mapped();
}

static void opens(void) {
  for (int i = atoi(arguments[0]); i > 0; i--) close(must(open("/dev/null", O_RDONLY)));
}

static void create(const char *name) { close(must(creat(name, 0600))); }

// Four files are created, and three of them deleted. The file "old" exists already.
static void lives(void) {
  create("old");
  must(unlink("old"));
  create("replaced");
  create("draft");
  must(rename("draft", "replaced"));
  create("first-name");
  must(link("first-name", "last-name"));
  must(unlink("first-name"));
  must(unlink("last-name"));
  must(mknod("node", S_IFREG | 0600, 0));
  must(unlink("node"));
  must(mkdir("new-folder", 0700));
}

// Prints how many pages of a file are cached, as mincore tells.
static void resident(void) {
  int fd = must(open(arguments[0], O_RDONLY)), count = 0;
  long size = lseek(fd, 0, SEEK_END);
  must(mincore((void *)must(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)), size, (unsigned char *)data));
  for (long i = 0; i < size / PAGE; i++) count += data[i] & 1;
  printf("%d\n", count);
}

// Reads a file of 4 MB four times: in small pieces, by sendfile, by io_uring and through a mapping.
static void reread(void) {
  int fd = must(open(arguments[0], O_RDONLY)), sink = must(open("/dev/null", O_WRONLY));
  while (must(read(fd, data, 3000)) > 0) {}
  must(sendfile(sink, fd, &(off_t){0}, 4 * MB));
  start_ring(0);
  for (int i = 0; i < 4; i++) must(RUN(READ, .fd = fd, .addr = (long)data, .len = MB, .off = i * MB));
  touch_pages(fd, PROT_READ, MADV_NORMAL, 1);
}

// Makes the device-mapper volume dm-0, which is the first 4 MB of a device.
static void volume(void) {
  struct {
    struct dm_ioctl head;
    struct dm_target_spec target;
    char parameters[64];
  } message;
  int control = must(open(arguments[0], O_RDWR));
  unsigned long steps[] = {DM_DEV_CREATE, DM_TABLE_LOAD, DM_DEV_SUSPEND};
  for (int i = 0; i < 3; i++) {
    message.head = (struct dm_ioctl){{4}, sizeof message, sizeof message.head, steps[i] == DM_TABLE_LOAD, .name = "volume"};
    message.target = (struct dm_target_spec){.length = 4 * MB / 512, .target_type = "linear"};
    snprintf(message.parameters, sizeof message.parameters, "%s 0", arguments[1]);
    must(ioctl(control, steps[i], &message));
  }
}

// Reads and writes each device, both directly and through the cache.
static void devices(void) {
  for (char **name = arguments; *name; name++) {
    int direct = must(open(*name, O_RDWR | O_DIRECT)), buffered = must(open(*name, O_RDWR));
    for (int i = 0; i < 7; i++) must(pwrite(direct, data, 2 * PAGE, i * 16 * PAGE));
    for (int i = 0; i < 5; i++) must(pread(direct, data, PAGE, i * 16 * PAGE));
    must(pread(buffered, data, 3 * PAGE, MB));
  }
}

// io_uring first tries a read without waiting, which a device refuses if it has to split the read.
static void large_read(void) {
  start_ring(0);
  must(RUN(READ, .fd = must(open(arguments[0], O_RDONLY | O_DIRECT)), .addr = (long)data, .len = MB / 4));
}

// The mounts are in a namespace of their own, and end with the process.
static void mounts(void) {
  must(mkdir("old", 0700) | mkdir("new", 0700));
  must(unshare(CLONE_NEWNS));
  struct stat namespace;
  must(stat("/proc/self/ns/mnt", &namespace));
  fprintf(stderr, "%lu\n", namespace.st_ino);
  must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
  must(mount("first", "old", "tmpfs", MS_NOSUID | MS_NODEV, "size=1m"));
  mount("none", "old", "nofs", 0, NULL);

  int context = must(fsopen("tmpfs", 0));
  must(fsconfig(context, FSCONFIG_SET_STRING, "source", "second", 0));
  must(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
  must(move_mount(must(fsmount(context, 0, MOUNT_ATTR_NOEXEC)), "", AT_FDCWD, "new", MOVE_MOUNT_F_EMPTY_PATH));
  must(fspick(AT_FDCWD, "new", 0));
  must(open_tree(AT_FDCWD, "old", OPEN_TREE_CLONE | AT_RECURSIVE));
  struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY, .attr_clr = MOUNT_ATTR_NOSUID};
  must(mount_setattr(AT_FDCWD, "old", 0, &change, sizeof change));
  must(umount2("old", MNT_DETACH));
}

int main(int count, char **words) {
  arguments = words + 2;
  return RUN_ACTION(words[1],
    ACTION(uring), ACTION(polled), ACTION(unanswered), ACTION(cold), ACTION(mapped), ACTION(names), ACTION(every_way),
    ACTION(opens), ACTION(lives), ACTION(resident), ACTION(reread), ACTION(volume), ACTION(devices), ACTION(mounts),
    ACTION(large_read));
}
