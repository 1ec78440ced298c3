/* Stands before the C library's calls that take memory, threads, descriptors or disk. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "injection.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

#define REAL(name)                               \
  ({                                             \
    static void *_Atomic found;                  \
    if (!found) found = dlsym(RTLD_NEXT, #name); \
    (__typeof__(&(name)))found;                  \
  })

static bool fails(enum resource resource, int code) {
  if (!fault_is_due(resource)) return false;
  errno = code;
  return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define INTERPOSE(result, name, parameters, arguments, resource, code, failure) \
  result name parameters { return fails(resource, code) ? (failure) : REAL(name) arguments; }
/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE(int, pthread_create, (pthread_t * t, const pthread_attr_t *a, void *(*f)(void *), void *x), (t, a, f, x),
          THREADS, EAGAIN, EAGAIN)

INTERPOSE(int, socket, (int a, int b, int c), (a, b, c), DESCRIPTORS, EMFILE, -1)
INTERPOSE(int, accept4, (int a, __SOCKADDR_ARG b, socklen_t *c, int d), (a, b, c, d), DESCRIPTORS, EMFILE, -1)
INTERPOSE(int, epoll_create1, (int a), (a), DESCRIPTORS, EMFILE, -1)
INTERPOSE(int, eventfd, (unsigned a, int b), (a, b), DESCRIPTORS, EMFILE, -1)
INTERPOSE(int, timerfd_create, (int a, int b), (a, b), DESCRIPTORS, EMFILE, -1)
INTERPOSE(DIR *, opendir, (const char *a), (a), DESCRIPTORS, EMFILE, NULL)
INTERPOSE(FILE *, fopen64, (const char *a, const char *b), (a, b), DESCRIPTORS, EMFILE, NULL)

INTERPOSE(int, shmget, (key_t a, size_t b, int c), (a, b, c), MEMORY, ENOMEM, -1)
INTERPOSE(ssize_t, sendmsg, (int a, const struct msghdr *b, int c), (a, b, c), MEMORY, ENOBUFS, -1)
INTERPOSE(int, fallocate64, (int a, int b, off64_t c, off64_t d), (a, b, c, d), DISK, ENOSPC, -1)
INTERPOSE(int, posix_fallocate64, (int a, off64_t b, off64_t c), (a, b, c), DISK, ENOSPC, ENOSPC)
INTERPOSE(int, ftruncate64, (int a, off64_t b), (a, b), DISK, ENOSPC, -1)
INTERPOSE(ssize_t, pwrite64, (int a, const void *b, size_t c, off64_t d), (a, b, c, d), DISK, ENOSPC, -1)
INTERPOSE(int, fsync, (int a), (a), DISK, ENOSPC, -1)
INTERPOSE(int, rename, (const char *a, const char *b), (a, b), DISK, ENOSPC, -1)

ssize_t write(int file, const void *data, size_t bytes) {
  struct stat status;
  const bool is_on_disk = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  return is_on_disk && fails(DISK, ENOSPC) ? -1 : REAL(write)(file, data, bytes);
}

int epoll_ctl(int set, int operation, int member, struct epoll_event *event) {
  return operation == EPOLL_CTL_ADD && fails(MEMORY, ENOMEM) ? -1 : REAL(epoll_ctl)(set, operation, member, event);
}

/* As the C library itself does, these read the arguments that a call may have. */
#define TAKE_ARGUMENTS(last, count)                               \
  long more[count];                                               \
  va_list list;                                                   \
  va_start(list, last);                                           \
  for (int i = 0; i < (count); ++i) more[i] = va_arg(list, long); \
  va_end(list)

int open64(const char *path, int flags, ...) {
  TAKE_ARGUMENTS(flags, 1);
  return fails(DESCRIPTORS, EMFILE) ? -1 : REAL(open64)(path, flags, more[0]);
}

int fcntl64(int file, int command, ...) {
  TAKE_ARGUMENTS(command, 1);
  return command == F_DUPFD_CLOEXEC && fails(DESCRIPTORS, EMFILE) ? -1 : REAL(fcntl64)(file, command, more[0]);
}

__attribute__((no_sanitize_address)) long syscall(long number, ...) {
  TAKE_ARGUMENTS(number, 6);
  if (number == SYS_memfd_create && fails(DESCRIPTORS, EMFILE)) return -1;
  return REAL(syscall)(number, more[0], more[1], more[2], more[3], more[4], more[5]);
}

/* With no room for them, the kernel delivers a packet without its descriptors. */
ssize_t recvmsg(int from, struct msghdr *message, int flags) {
  const ssize_t bytes = REAL(recvmsg)(from, message, flags);
  const struct cmsghdr *control = bytes < 0 ? NULL : CMSG_FIRSTHDR(message);
  if (!control || control->cmsg_type != SCM_RIGHTS || !fault_is_due(DESCRIPTORS)) return bytes;
  const int *descriptors = (const int *)CMSG_DATA(control);
  for (size_t i = 0; i < (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); ++i) close(descriptors[i]);
  message->msg_controllen = 0;
  message->msg_flags |= MSG_CTRUNC;
  return bytes;
}

static int64_t pages_of(size_t bytes) { return (int64_t)((bytes + getpagesize() - 1) / getpagesize()); }

void *mmap64(void *address, size_t bytes, int protection, int flags, int file, off64_t offset) {
  if (fails(MEMORY, ENOMEM)) return MAP_FAILED;
  void *mapped = REAL(mmap64)(address, bytes, protection, flags, file, offset);
  if (mapped != MAP_FAILED && !(flags & MAP_FIXED)) count_held(MAPPED_PAGES, pages_of(bytes));
  return mapped;
}

int munmap(void *address, size_t bytes) {
  count_held(MAPPED_PAGES, -pages_of(bytes));
  return REAL(munmap)(address, bytes);
}

void *shmat(int segment, const void *address, int flags) {
  if (fails(MEMORY, ENOMEM)) return MAP_FAILED;
  void *attached = REAL(shmat)(segment, address, flags);
  if (attached != MAP_FAILED && !address) count_held(SEGMENTS, 1);
  return attached;
}

int shmdt(const void *address) {
  count_held(SEGMENTS, -1);
  return REAL(shmdt)(address);
}

/* free() takes the C library's own blocks too, so those of aligned_alloc() are listed. */
static void *_Atomic aligned_blocks[256];
static atomic_size_t aligned_end;

void *aligned_alloc(size_t alignment, size_t bytes) {
  void *block = NULL;
  if (fails(MEMORY, ENOMEM) || posix_memalign(&block, alignment, bytes) != 0) return NULL;
  count_held(BLOCKS, 1);
  for (size_t i = 0; i < sizeof aligned_blocks / sizeof aligned_blocks[0]; ++i) {
    atomic_compare_exchange_strong(&aligned_end, &(size_t){i}, i + 1);
    if (atomic_compare_exchange_strong(&aligned_blocks[i], &(void *){NULL}, block)) return block;
  }
  abort();
}

/* dlsym() may free, so it cannot be asked for this one. */
#ifdef __SANITIZE_ADDRESS__
void real_free(void *block) __asm__("__interceptor_free");
#else
void real_free(void *block) __asm__("__libc_free");
#endif

__attribute__((no_sanitize_address)) void free(void *block) {
  for (size_t i = 0; block && i < aligned_end; ++i) {
    if (aligned_blocks[i] != block) continue;
    aligned_blocks[i] = NULL;
    count_held(BLOCKS, -1);
  }
  real_free(block);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
