/* Joining a domain, being scheduled in it, and who may not. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "members.h"

enum { ROUNDS = 30, NOBODY = 65534 };

static keel_facts *members(void) {
  keel_facts *facts = NULL;
  assert_ok(keel_domain_facts(DOMAIN, &facts));
  return nested_facts(keep_facts(facts), "members");
}

static size_t member_count(void) {
  const keel_attr *entries = NULL;
  size_t count = 0;
  assert_ok(keel_facts_entries(members(), &entries, &count));
  return count;
}

static keel_status try_to_join(const char *domain) {
  keel_device *host = NULL;
  const keel_status status = keel_device_open("host", ATTRS(text_attr("domain", domain)), &host);
  keel_device_release(host);
  return status;
}

/* Whether `one` does about so many percent of the two processes' equal commands, over 0.2 s. */
static bool does_about(long percent, const struct member *one, const struct member *other) {
  for (int round = 0; round < ROUNDS; ++round) {
    const long before[] = {*one->commands, *other->commands};
    pause_for(200 * A_MILLISECOND);
    const long ours = *one->commands - before[0], all = ours + *other->commands - before[1];
    if (labs(100 * ours - percent * all) < 6 * all) return true;
  }
  return false;
}

static struct member *started(const char *setting) {
  struct member *member = start_member(setting, false);
  await_commands(member, 1);
  return member;
}

static void steer(const struct member *member, keel_attr option) {
  assert_ok(keel_domain_steer(DOMAIN, member->pid, 0, &option, 1, PATIENCE));
}

TEST(processes_go_by_priority_by_floor_and_by_turns) {
  const struct member *low = started("KEEL_PRIORITY=-1"), *high = started("KEEL_PRIORITY= +2\n");
  assert_true(does_about(100, high, low));
  steer(low, real_attr("floor", 0.25));
  assert_true(does_about(75, high, low));
  steer(low, int_attr("priority", 2));
  assert_true(does_about(50, high, low));
}

TEST(a_member_that_names_no_policy_follows_one_that_does) {
  const struct member *larger = started("KEEL_SHARE=4"), *smaller = started("KEEL_POLICY=Share");
  assert_true(does_about(80, larger, smaller));
  keel_device *host = join();
  assert_string_equal(text_fact(device_facts(host), "policy"), "share");
  assert_fails(keel_device_configure(host, ATTRS(text_attr("policy", "deadline"))), KEEL_INVALID_STATE,
               case_text("'share', for process %d", smaller->pid));
  run_deferred((void *)smaller);
  assert_ok(keel_device_configure(host, ATTRS(text_attr("policy", "deadline"))));
}

TEST(a_process_with_a_deadline_goes_before_one_without) {
  const struct member *without = started("KEEL_POLICY=deadline"), *with = started("KEEL_DEADLINE=1.5 s");
  assert_true(does_about(100, with, without));
}

TEST(a_callback_is_told_to_yield_to_another_process) {
  keel_queue *queue = new_queue(join(), NONE);
  hold_queue(queue);
  const struct member *urgent = started("KEEL_PRIORITY=1");
  int rounds = 0;
  /* Between two of its commands the member wants nothing, and may stay so until this thread lets it run. */
  for (; rounds < ROUNDS && keel_queue_yield(queue, A_MOMENT) != KEEL_TIMEOUT; ++rounds) await_commands(urgent, 1);
  assert_in_range(rounds, 0, ROUNDS - 1);
  steer(urgent, int_attr("suspended", 1));
  assert_ok(keel_queue_yield(queue, PATIENCE));
}

TEST(work_that_another_process_interrupts_gives_the_same_bits) {
  keel_device *host = join();
  keel_queue *queue = new_queue(host, NONE);
  keel_op *op = new_op(host, "linear", ATTRS(constant_attr("weight", noise(host, 1, SHAPE(1024, 512)))));
  keel_tensor *x = noise(host, 2, SHAPE(256, 512)), *expected = zeros(host, SHAPE(256, 1024)),
              *y = zeros(host, SHAPE(256, 1024));
  run(op, TENSORS(x), TENSORS(expected));
  started("KEEL_PRIORITY=0");
  PATIENTLY_WHILE(queue_fact(queue, "interruptions") < 3) {
    assert_ok(keel_tensor_fill(y, 0, queue, NULL));
    assert_ok(keel_event_wait(submit(queue, op, TENSORS(x), TENSORS(y)), PATIENCE));
    assert_same_bits(y, expected);
  }
  assert_true(queue_fact(queue, "interruptions") >= 3);
}

TEST(the_last_close_leaves_the_domain_and_nothing_behind) {
  const int threads = thread_count(), descriptors = descriptor_count();
  keel_device *first = join(), *second = open_host(1);
  assert_string_equal(text_fact(device_facts(second), "domain"), DOMAIN);
  assert_fails(try_to_join("other"), KEEL_INVALID_STATE, "'" DOMAIN "'");
  assert_ok(keel_device_close(first, PATIENCE));
  assert_int_equal(member_count(), 1);
  assert_true(is_mapped("/SYSV"));
  assert_ok(keel_device_close(second, PATIENCE));
  assert_int_equal(member_count(), 0);
  assert_false(is_mapped("/SYSV"));
  assert_int_equal(thread_count(), threads);
  assert_int_equal(descriptor_count(), descriptors);
  assert_ok(try_to_join("other"));
}

TEST(a_context_that_is_only_released_leaves_the_domain_once_its_work_is_done) {
  keel_device *host = NULL;
  assert_ok(keel_device_open("host", ATTRS(text_attr("domain", DOMAIN)), &host));
  keel_queue *queue = new_queue(host, NONE);
  keel_tensor *x = zeros(host, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_ok(keel_tensor_fill(x, 1, queue, NULL));
  drop(x);
  assert_ok(keel_device_release(host));
  drop(queue);
  for (const int64_t start = now_ns(); member_count() > 0; pause_for(A_MILLISECOND))
    assert_in_range(now_ns() - start, 0, PATIENCE);
  assert_ok(try_to_join("other"));
}

static int count_descriptors(void *unused) {
  (void)unused;
  return descriptor_count();
}

TEST(a_forked_child_does_not_keep_its_parents_seat) {
  const int before = in_child(count_descriptors, NULL);
  join();
  assert_int_equal(in_child(count_descriptors, NULL), before);
}

TEST(a_member_reports_its_first_queues_and_any_can_be_steered) {
  keel_device *host = join();
  keel_queue *last = NULL;
  for (int i = 0; i < 130; ++i) last = new_queue(host, NONE);
  keel_facts *own = nested_facts(members(), "0");
  assert_int_equal(int_fact(own, "pid"), getpid());
  assert_int_equal(int_fact(own, "queue_count"), 130);
  assert_string_equal(
      text_fact(nested_facts(nested_facts(own, "queues"), case_text("%lld", (long long)queue_fact(last, "id") - 2)),
                "state"),
      "idle");
  assert_ok(keel_domain_steer(DOMAIN, getpid(), queue_fact(last, "id"),
                              ATTRS(int_attr("priority", 9), int_attr("suspended", 1)), PATIENCE));
  assert_int_equal(queue_fact(last, "priority"), 9);
  assert_status(keel_event_wait(record(last), A_MOMENT), KEEL_TIMEOUT);
}

TEST(a_request_that_a_stopped_process_never_answered_is_withdrawn) {
  const struct member *member = started("KEEL_PRIORITY=1");
  stop_member(member);
  assert_status(keel_domain_steer(DOMAIN, member->pid, 0, ATTRS(int_attr("priority", 7)), A_MOMENT), KEEL_TIMEOUT);
  kill(member->pid, SIGCONT);
  steer(member, real_attr("share", 2));
  assert_int_equal(int_fact(nested_facts(members(), "0"), "priority"), 1);
}

TEST(settings_and_names_that_make_no_sense_are_refused_by_name) {
  const char *const settings[][2] = {{"KEEL_PRIORITY", "high"}, {"KEEL_PRIORITY", "1.5"}, {"KEEL_PRIORITY", "1001"},
                                     {"KEEL_SHARE", "0"},       {"KEEL_SHARE", "nan"},    {"KEEL_SHARE", "0,75"},
                                     {"KEEL_DEADLINE", "20"},   {"KEEL_DEADLINE", "-1s"}, {"KEEL_FLOOR", "10"},
                                     {"KEEL_POLICY", "fair"}};
  for (size_t i = 0; i < COUNT(settings); ++i) {
    set_setting(settings[i][0], settings[i][1]);
    assert_refused(try_to_join(DOMAIN), settings[i][0]);
    set_setting(settings[i][0], NULL);
  }
  const char *const names[] = {"../up", "two words", case_text("%065d", 0)};
  for (size_t i = 0; i < COUNT(names); ++i) assert_refused(try_to_join(names[i]), names[i]);
}

static void set_board_version(uint32_t version) {
  const int file = open(board_path(), O_WRONLY);
  assert_int_equal(pwrite(file, &version, sizeof version, 8), sizeof version);
  close(file);
}

TEST(a_board_of_an_older_layout_is_taken_over_once_nobody_uses_it) {
  struct member *member = started("KEEL_PRIORITY=0");
  stop_member(member);
  set_board_version(0);
  assert_fails(try_to_join(DOMAIN), KEEL_PROTOCOL_ERROR, "layout version 0");
  run_deferred(member);
  assert_ok(try_to_join(DOMAIN));
}

TEST(a_board_of_a_later_layout_is_refused_and_left_alone) {
  assert_ok(try_to_join(DOMAIN));
  set_board_version(77);
  keel_facts *facts = NULL;
  for (int twice = 0; twice < 2; ++twice) assert_fails(try_to_join(DOMAIN), KEEL_PROTOCOL_ERROR, "layout version 77");
  assert_fails(keel_domain_facts(DOMAIN, &facts), KEEL_PROTOCOL_ERROR, board_path());
  assert_int_equal(unlink(board_path()), 0);
  assert_ok(try_to_join(DOMAIN));
}

TEST(a_board_that_others_could_write_to_is_refused) {
  assert_ok(try_to_join(DOMAIN));
  struct stat status;
  assert_int_equal(stat(board_path(), &status), 0);
  assert_int_equal(status.st_mode & ALLPERMS, 0600);
  assert_int_equal(chmod(board_path(), 0666), 0);
  assert_fails(try_to_join(DOMAIN), KEEL_PERMISSION_DENIED, "other users");
  assert_int_equal(unlink(board_path()), 0);
  assert_int_equal(symlink(write_file(temporary_folder(), "precious", "text", 4), board_path()), 0);
  assert_fails(try_to_join(DOMAIN), KEEL_IO_ERROR, board_path());
}

struct victim {
  pid_t pid;
  int segment;
};

/* Gives what got through. */
static int intrude(void *argument) {
  /* The way to the folder may lead through one that only its owner can enter, such as /root. */
  if (chdir(case_text("%s", getenv("XDG_RUNTIME_DIR"))) != 0 || setenv("XDG_RUNTIME_DIR", "/proc/self/cwd", true) != 0)
    return 1;
  if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0) return 1;
  keel_facts *facts = NULL;
  if (try_to_join(DOMAIN) != KEEL_PERMISSION_DENIED) return 2;
  if (keel_domain_facts(DOMAIN, &facts) != KEEL_PERMISSION_DENIED) return 3;
  const struct victim *victim = argument;
  if (keel_domain_steer(DOMAIN, victim->pid, 0, ATTRS(int_attr("suspended", 1)), A_MOMENT) != KEEL_PERMISSION_DENIED)
    return 4;
  return attach_board(victim->segment) ? 5 : 0;
}

TEST(another_user_can_neither_join_nor_watch_nor_steer) {
  if (geteuid() != 0) skip_because("only root can become another user");
  struct member *member = started("KEEL_PRIORITY=0");
  struct victim victim = {member->pid, board_segment()};
  assert_true(victim.segment >= 0);
  /* Otherwise Keel would simply give the other user a board of its own elsewhere. */
  assert_int_equal(chown(case_text("%s", getenv("XDG_RUNTIME_DIR")), NOBODY, NOBODY), 0);
  assert_int_equal(in_child(intrude, &victim), 0);
  await_commands(member, 1);
}
