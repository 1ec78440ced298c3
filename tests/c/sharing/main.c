/* Sharing on the host: tokens, protection, limits, and Keel's manners. conformance/sharing.c has what any driver does.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "sharing.h"

keel_device *host;

static void set_up(void) {
  settle_threads();
  set_setting("KEEL_PLUGIN_PATH", PLUGIN_FOLDER);
  host = open_host(1);
}

int main(void) { return run_cases(set_up); }

keel_event *unfinished_event(void) {
  keel_queue *queue = new_queue(host, NONE);
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  return submit_fill(queue, zeros(host, SHAPE(1)), 1);
}

TEST(a_token_is_short_and_printable_and_survives_pasting) {
  const char *token = token_of(export_tensor(shareable(host, SHAPE(2)), NONE));
  assert_true(strlen(token) < KEEL_MAX_TOKEN_BYTES);
  assert_int_equal(strspn(token, "kel-0123456789abcdef"), strlen(token));
  char *shouted = case_text(" \t%s\r\n", token);
  for (char *c = shouted; *c; ++c) *c = *c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c;
  assert_floats(import_tensor(host, shouted), FLOATS(0, 1));
}

TEST(a_wrong_token_is_refused_with_the_cause) {
  const char *token = token_of(export_tensor(shareable(host, SHAPE(2)), NONE));
  const char *const wrong[][2] = {
      {"", "token: expected one word, got 0"},
      {case_text("token: %s", token), "one word, got 2"},
      {case_text("'%s'", token), "start with 'keel1-'"},
      {case_text("%.37s", token), "38 characters, got 37"},
      {case_text("%.37sx", token), "hexadecimal"},
      {token_of(export_event(unfinished_event(), NONE)), "a tensor, got an event's"},
  };
  keel_tensor *tensor = NULL;
  keel_event *event = NULL;
  for (size_t i = 0; i < COUNT(wrong); ++i) {
    assert_refused(keel_tensor_import(host, wrong[i][0], PATIENCE, &tensor), wrong[i][1]);
  }
  assert_refused(keel_event_import(token, PATIENCE, &event), "an event, got a tensor's");
  assert_refused(keel_tensor_import(open_device("mock", NONE), token, PATIENCE, &tensor), "is on host");
  const char *mistyped = case_text("%.37s%c", token, token[37] == '0' ? '1' : '0');
  assert_fails(keel_tensor_import(host, mistyped, PATIENCE, &tensor), KEEL_NOT_FOUND, "mistyped");
}

TEST(an_empty_list_of_processes_does_not_admit_everyone) {
  keel_share *share = NULL;
  assert_refused(keel_tensor_export(shareable(host, SHAPE(2)), ATTRS(ints_attr("pids", NONE)), &share), "'pids'");
  assert_refused(keel_tensor_export(shareable(host, SHAPE(2)), ATTRS(ints_attr("pids", INTS(0))), &share), "'pids'");
}

TEST(memory_outlives_its_exporter_and_can_be_passed_on) {
  struct peer *first = start_peer("host"), *second = start_peer("host");
  demand(first, "create 2");
  demand(first, "fill 4");
  const char *token = demand(first, "export read_only");
  keel_tensor *tensor = import_tensor(host, token), *late = NULL;
  kill_peer(first);
  assert_floats(tensor, FLOATS(4, 4));
  assert_fails(keel_tensor_import(host, token, PATIENCE, &late), KEEL_NOT_FOUND, "ended");
  demand(second, "import %s", token_of(export_tensor(tensor, NONE)));
  assert_string_equal(demand(second, "read"), "4 4");
  assert_peer_fails(second, KEEL_INVALID_ARGUMENT, "read-only", "fill 1");
}

TEST(a_device_whose_memory_dies_with_its_owner_does_not_pass_it_on) {
  struct peer *peer = start_peer("mock");
  demand(peer, "import %s", token_of(export_tensor(shareable(open_device("mock", NONE), SHAPE(2)), NONE)));
  assert_peer_fails(peer, KEEL_UNSUPPORTED, "only its owner", "export");
}

TEST(a_driver_without_the_table_says_so) {
  const char *folder = temporary_folder();
  copy_file(PLUGIN_FOLDER "/driver-variants.so", folder, "keel-driver-shorter.so");
  set_setting("KEEL_PLUGIN_PATH", folder);
  keel_device *device = open_device("shorter", NONE);
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_create(device, KEEL_U8, SHAPE(1), ATTRS(int_attr("shareable", 1)), &tensor),
               KEEL_UNSUPPORTED, "'shorter' cannot share");
  assert_fails(keel_tensor_import(device, token_of(export_tensor(shareable(host, SHAPE(2)), NONE)), PATIENCE, &tensor),
               KEEL_UNSUPPORTED, "'shorter' cannot share");
}

/* The one descriptor that this process has of a shared tensor. */
static int tensor_descriptor(void) {
  for (int number = 0; number < 256; ++number) {
    char target[64] = "";
    if (readlink(case_text("/proc/self/fd/%d", number), target, 63) > 0 && strstr(target, "keel-tensor")) return number;
  }
  fail_with("no descriptor is a shared tensor's");
}

TEST(the_kernel_keeps_a_read_only_import_from_becoming_writable) {
  struct peer *peer = start_peer("host");
  demand(peer, "create 1024");
  const keel_tensor_desc desc = describe(import_tensor(host, demand(peer, "export read_only")));
  assert_int_equal(desc.flags, KEEL_TENSOR_READ_ONLY);
  assert_int_equal(mprotect(desc.memory, 4096, PROT_READ | PROT_WRITE), -1);
  assert_int_equal(errno, EACCES);
  assert_int_equal(fcntl(tensor_descriptor(), F_GETFL) & O_ACCMODE, O_RDONLY);
}

TEST(an_importer_cannot_resize_the_memory) {
  struct peer *peer = start_peer("host");
  demand(peer, "create 2048");
  import_tensor(host, demand(peer, "export"));
  for (off_t bytes = 0; bytes <= 16384; bytes += 16384) {
    assert_int_equal(ftruncate(tensor_descriptor(), bytes), -1);
    assert_int_equal(errno, EPERM);
  }
  demand(peer, "fill 1");
}

TEST(shareable_memory_has_its_pages_from_the_start) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_create(host, KEEL_U8, SHAPE(3000000), ATTRS(int_attr("shareable", 1)), &tensor));
  keep_tensor(tensor);
  struct stat status;
  assert_int_equal(fstat(tensor_descriptor(), &status), 0);
  assert_true(status.st_blocks * 512 >= 3000000);
}

TEST(more_than_the_machine_has_is_an_error_at_allocation) {
  struct sysinfo machine;
  assert_int_equal(sysinfo(&machine), 0);
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_create(host, KEEL_F32, SHAPE((int64_t)(machine.totalram * machine.mem_unit)),
                                  ATTRS(int_attr("shareable", 1)), &tensor),
               KEEL_OUT_OF_MEMORY, "has room for");
  assert_int_equal(int_fact(device_facts(host), "memory_bytes"), 0);
}

TEST(more_than_the_budget_is_an_error_at_allocation) {
  keel_device *small = open_device("host", ATTRS(int_attr("memory_budget", 4096)));
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_create(small, KEEL_U8, SHAPE(4097), ATTRS(int_attr("shareable", 1)), &tensor),
               KEEL_OUT_OF_MEMORY, "memory_budget");
  assert_false(is_mapped("keel-tensor"));
}

TEST(more_than_the_cgroup_allows_is_an_error_at_allocation) {
  struct peer *peer = start_peer("host");
  need(peer, "pretend_cgroup");
  assert_peer_fails(peer, KEEL_OUT_OF_MEMORY, "cgroup has room for 50331648", "create %d", 13 << 20);
  demand(peer, "create %d", 1 << 20);
}

TEST(a_file_size_limit_is_an_error_and_not_a_signal) {
  struct peer *peer = start_peer("host");
  demand(peer, "limit_file_size 8192");
  assert_peer_fails(peer, KEEL_OUT_OF_MEMORY, "ulimit -f", "create 2049");
  demand(peer, "create 2048");
}

static void restore_descriptor_limit(void *limit) { assert_int_equal(setrlimit(RLIMIT_NOFILE, limit), 0); }

TEST(a_lack_of_descriptors_at_any_step_is_a_clear_error_that_leaves_nothing) {
  struct peer *peer = start_peer("host");
  demand(peer, "create 1");
  const char *token = demand(peer, "export");
  const int descriptors = descriptor_count(), threads = thread_count();
  struct rlimit *usual = NEW(struct rlimit);
  assert_int_equal(getrlimit(RLIMIT_NOFILE, usual), 0);
  defer(restore_descriptor_limit, usual);
  keel_status status = KEEL_LIMIT_EXCEEDED;
  rlim_t most = 0;
  for (; status != KEEL_OK; ++most) {
    keel_tensor *tensor = NULL;
    keel_share *share = NULL;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, usual->rlim_max}), 0);
    status = keel_tensor_import(host, token, PATIENCE, &tensor);
    if (!status) status = keel_tensor_export(tensor, NONE, &share);
    restore_descriptor_limit(usual);
    if (status) assert_fails(status, KEEL_LIMIT_EXCEEDED, "ulimit -n");
    assert_ok(keel_share_release(share));
    assert_ok(keel_tensor_release(tensor));
    assert_int_equal(descriptor_count(), descriptors);
    assert_int_equal(thread_count(), threads);
  }
}

TEST(an_import_times_out_while_its_exporter_is_stopped) {
  struct peer *peer = start_peer("host");
  demand(peer, "create 1");
  const char *token = demand(peer, "export");
  stop_peer(peer);
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_import(host, token, A_MOMENT, &tensor), KEEL_TIMEOUT, "had not answered");
  kill(peer->pid, SIGCONT);
  import_tensor(host, token);
}

TEST(an_event_that_has_ended_is_imported_as_ended) {
  keel_event *event = record(new_queue(host, NONE));
  assert_ok(keel_event_wait(event, PATIENCE));
  assert_ok(keel_event_wait(import_event(token_of(export_event(event, NONE))), 0));
}

TEST(cancelling_passes_from_the_exporter_to_importers_and_not_back) {
  keel_event *event = unfinished_event();
  const char *token = token_of(export_event(event, NONE));
  keel_event *first = import_event(token), *second = import_event(token);
  assert_ok(keel_event_cancel(first));
  assert_status(keel_event_wait(first, 0), KEEL_CANCELLED);
  assert_status(keel_event_wait(second, A_MOMENT), KEEL_TIMEOUT);
  assert_status(keel_event_wait(event, 0), KEEL_TIMEOUT);
  assert_ok(keel_event_cancel(event));
  assert_status(keel_event_wait(second, PATIENCE), KEEL_CANCELLED);
}

TEST(an_event_ends_well_though_its_exporter_leaves_right_after) {
  for (int round = 0; round < 6; ++round) {
    struct peer *peer = start_peer("host");
    demand(peer, "create 1");
    keel_event *event = import_event(demand(peer, "promise 1"));
    tell(peer, "resume %s", round % 2 ? "exit" : "_exit");
    assert_ok(keel_event_wait(event, PATIENCE));
  }
}

static int count_descriptors_and_read(void *memory) { return *(float *)memory == 0 ? descriptor_count() : 0; }

TEST(a_forked_child_keeps_the_memory_and_none_of_the_descriptors) {
  drop(host);
  unload_library(); /* The thread that served the last case may still be closing its descriptors. */
  load_library();
  host = open_device("host", NONE);
  const int descriptors = descriptor_count();
  keel_tensor *tensor = shareable(host, SHAPE(2));
  const char *token = token_of(export_tensor(tensor, NONE));
  assert_true(descriptor_count() > descriptors);
  assert_int_equal(fcntl(tensor_descriptor(), F_GETFD), FD_CLOEXEC);
  assert_int_equal(in_child(count_descriptors_and_read, describe(tensor).memory), descriptors);
  assert_floats(import_tensor(host, token), FLOATS(0, 1));
}

TEST(unloading_ends_the_threads_though_importers_remain) {
  struct peer *peer = start_peer("mock");
  drop(host);
  unload_library();
  const int threads = thread_count(), descriptors = descriptor_count();
  load_library();
  void *scope = open_scope();
  demand(peer, "import %s", token_of(export_tensor(shareable(open_device("mock", NONE), SHAPE(2)), NONE)));
  close_scope(scope);
  assert_true(thread_count() > threads);
  unload_library();
  assert_false(is_mapped("libkeel.so"));
  assert_int_equal(thread_count(), threads);
  assert_int_equal(descriptor_count(), descriptors);
  load_library();
}
