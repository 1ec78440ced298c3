/*
 * Usage: sharing-peer DEVICE
 *
 * Reads "COMMAND [ARGUMENT]" lines, and answers each with "STATUS TEXT". It has at most one tensor and one event.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "peer.h"

#define MOST_VALUES 32

static keel_device *device;
static keel_queue *queue;
static keel_tensor *tensor;
static keel_event *event;
static keel_share *tensor_share, *event_share;
static char result[512];

static keel_status give_token(keel_status status, keel_share *const *share) {
  const char *token = NULL;
  if (!status) status = keel_share_token(*share, &token);
  if (!status) snprintf(result, sizeof result, "%s", token);
  return status;
}

static keel_status release_all(const char *unused) {
  (void)unused;
  keel_share_release(tensor_share);
  keel_share_release(event_share);
  keel_tensor_release(tensor);
  keel_event_release(event);
  tensor_share = event_share = NULL;
  tensor = NULL;
  event = NULL;
  return KEEL_OK;
}

/* A shareable f32 vector of so many elements. */
static keel_status create(const char *count) {
  return keel_tensor_create(device, KEEL_F32, SHAPE(atoll(count)), ATTRS(int_attr("shareable", 1)), &tensor);
}

static keel_status fill(const char *value) { return keel_tensor_fill(tensor, atof(value), NULL, NULL); }

/* Gives a small tensor's values. */
static keel_status read_values(const char *unused) {
  (void)unused;
  float values[MOST_VALUES];
  const size_t count = element_count(tensor);
  if (count > MOST_VALUES) abort();
  const keel_status status = keel_tensor_read(tensor, values, count * sizeof *values);
  for (size_t i = 0; !status && i < count; ++i) sprintf(strchr(result, 0), i ? " %g" : "%g", values[i]);
  return status;
}

static keel_status export_it(const char *mode) {
  const keel_attr read_only = int_attr("read_only", strcmp(mode, "read_only") == 0);
  return give_token(keel_tensor_export(tensor, &read_only, 1, &tensor_share), &tensor_share);
}

static keel_status import_it(const char *token) { return keel_tensor_import(device, token, PATIENCE, &tensor); }

static keel_status import_its_event(const char *token) { return keel_event_import(token, PATIENCE, &event); }

/* Exports the event of a fill that waits for "resume". */
static keel_status promise(const char *value) {
  keel_status status = keel_queue_suspend(queue, PATIENCE);
  if (!status) status = keel_tensor_fill(tensor, atof(value), queue, &event);
  return status ? status : give_token(keel_event_export(event, NONE, &event_share), &event_share);
}

static keel_status await(const char *unused) {
  (void)unused;
  return keel_event_wait(event, PATIENCE);
}

/* With "exit" or "_exit", it leaves that way as soon as the event has ended. */
static keel_status resume(const char *how) {
  keel_status status = keel_queue_resume(queue);
  if (!status) status = await(NULL);
  if (strcmp(how, "exit") == 0) exit(status);
  if (strcmp(how, "_exit") == 0) _exit(release_all(NULL));
  return status;
}

/* These two go on until the peer is killed. */

static keel_status keep_exporting(const char *unused) {
  (void)unused;
  while (!create("65536") && !export_it("read_only") && !keel_share_revoke(tensor_share)) {
    keel_share_release(tensor_share);
    keel_tensor_release(tensor);
  }
  abort();
}

static keel_status keep_importing(const char *tokens) {
  char for_tensor[KEEL_MAX_TOKEN_BYTES], for_event[KEEL_MAX_TOKEN_BYTES];
  sscanf(tokens, "%63s %63s", for_tensor, for_event);
  while (!import_it(for_tensor) && !import_its_event(for_event)) release_all(NULL);
  abort();
}

/* The rest change the process. KEEL_UNSUPPORTED says that the system does not allow it. */

/* A child that skips the C library's fork handlers, and so keeps every socket open until the test hangs up. */
static keel_status leave_child(const char *unused) {
  (void)unused;
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0) return KEEL_OK;
  for (char byte; syscall(SYS_read, STDIN_FILENO, &byte, 1) > 0;) continue;
  return (keel_status)syscall(SYS_exit_group, 0);
}

static keel_status grow(const char *mebibytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  return mmap(NULL, atoll(mebibytes) << 20, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED ? KEEL_UNSUPPORTED : 0;
}

static keel_status become_user(const char *uid) { return seteuid(atoi(uid)) == 0 ? KEEL_OK : KEEL_UNSUPPORTED; }

static keel_status limit_file_size(const char *bytes) {
  return setrlimit(RLIMIT_FSIZE, &(struct rlimit){atoll(bytes), atoll(bytes)}) == 0 ? KEEL_OK : KEEL_UNSUPPORTED;
}

/* In a mount namespace of its own, shows this thread a made-up cgroup with a limit of 96 MiB and room for 48. */
static keel_status pretend_cgroup(const char *unused) {
  (void)unused;
  if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) != 0 || !strstr(read_file("/proc/self/cgroup", NULL), "0::")) {
    return KEEL_UNSUPPORTED;
  }
  const char *const files[][2] = {{"memory.max", "100663296\n"},
                                  {"memory.current", "67108864\n"},
                                  {"memory.stat", "anon 50331648\nactive_file 4194304\ninactive_file 12582912\n"}};
  for (size_t i = 0; i < COUNT(files); ++i) write_file("/sys/fs/cgroup", files[i][0], files[i][1], strlen(files[i][1]));
  return KEEL_OK;
}

static const struct {
  const char *name;
  keel_status (*run)(const char *argument);
} commands[] = {
    {"create", create},
    {"fill", fill},
    {"read", read_values},
    {"export", export_it},
    {"import", import_it},
    {"release", release_all},
    {"promise", promise},
    {"resume", resume},
    {"import_event", import_its_event},
    {"await", await},
    {"keep_exporting", keep_exporting},
    {"keep_importing", keep_importing},
    {"leave_child", leave_child},
    {"grow", grow},
    {"become_user", become_user},
    {"limit_file_size", limit_file_size},
    {"pretend_cgroup", pretend_cgroup},
};

static keel_status obey(const char *name, const char *argument) {
  for (size_t i = 0; i < COUNT(commands); ++i) {
    if (strcmp(commands[i].name, name) == 0) return commands[i].run(argument);
  }
  abort();
}

int main(int argc, char **argv) {
  load_library();
  if (argc != 2 || keel_device_open(argv[1], NONE, &device) || keel_queue_create(device, NONE, &queue)) abort();
  for (char line[256], name[32], argument[224]; fgets(line, sizeof line, stdin);) {
    *argument = *result = '\0';
    if (sscanf(line, "%31s %223[^\n]", name, argument) < 1 || strcmp(name, "finish") == 0) break;
    const keel_status status = obey(name, argument);
    printf("%d %s\n", status, status ? keel_last_error() : result);
    fflush(stdout);
  }
  release_all(NULL);
  keel_queue_release(queue);
  keel_device_close(device, PATIENCE);
  return keel_device_release(device);
}
