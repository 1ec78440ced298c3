#include "peer.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

static int reap(struct peer *peer) {
  int status = 0;
  assert_int_equal(waitpid(peer->pid, &status, 0), peer->pid);
  peer->pid = 0;
  return status;
}

int kill_peer(struct peer *peer) {
  kill(peer->pid, SIGKILL);
  const int status = reap(peer);
  return WTERMSIG(status);
}

void stop_peer(struct peer *peer) {
  kill(peer->pid, SIGSTOP);
  assert_int_equal(waitpid(peer->pid, NULL, WUNTRACED), peer->pid);
}

static void dismiss(void *argument) {
  struct peer *peer = argument;
  if (peer->pid) kill_peer(peer);
  fclose(peer->orders);
  fclose(peer->answers);
}

struct peer *start_peer(const char *device_name) {
  int orders[2], answers[2];
  assert_int_equal(pipe2(orders, O_CLOEXEC), 0);
  assert_int_equal(pipe2(answers, O_CLOEXEC), 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, orders[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, answers[1], STDOUT_FILENO);
  char **arguments = command_line(BUILD_FOLDER "/sharing-peer", (char *[]){(char *)device_name, NULL});
  struct peer *peer = NEW(struct peer);
  assert_int_equal(posix_spawn(&peer->pid, arguments[0], &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(orders[0]);
  close(answers[1]);
  peer->orders = fdopen(orders[1], "w");
  peer->answers = fdopen(answers[0], "r");
  defer(dismiss, peer);
  return peer;
}

void tell(struct peer *peer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(peer->orders, format, arguments);
  va_end(arguments);
  fputc('\n', peer->orders);
  fflush(peer->orders);
}

keel_status hear(struct peer *peer) {
  char line[1024], *text = NULL;
  if (!fgets(line, sizeof line, peer->answers)) fail_with("the peer ended without an answer");
  const keel_status status = (keel_status)strtol(line, &text, 10);
  peer->text = case_text("%.*s", (int)strcspn(text + 1, "\n"), text + 1);
  return status;
}

const char *answer_with(struct peer *peer, keel_status got, keel_status expected, const char *part) {
  if (got != expected || !strstr(peer->text, part)) {
    fail_with("expected the peer to get %s \"%s\", and it got %s \"%s\"", keel_status_name(expected), part,
              keel_status_name(got), peer->text);
  }
  return peer->text;
}

void need(struct peer *peer, const char *command) {
  if (ask(peer, "%s", command) != KEEL_OK) skip_because("this system does not allow `%s`", command);
}

void finish_peer(struct peer *peer) {
  tell(peer, "finish");
  assert_int_equal(reap(peer), 0);
}

keel_tensor *shareable(keel_device *device, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_create(device, KEEL_F32, shape, rank, ATTRS(int_attr("shareable", 1)), &tensor));
  keep_tensor(tensor);
  float *values = case_memory(byte_count(tensor));
  for (size_t i = 0, count = element_count(tensor); i < count; ++i) values[i] = (float)i;
  assert_ok(keel_tensor_write(tensor, values, byte_count(tensor)));
  return tensor;
}

keel_share *export_tensor(keel_tensor *tensor, const keel_attr *options, size_t count) {
  keel_share *share = NULL;
  assert_ok(keel_tensor_export(tensor, options, count, &share));
  return keep_share(share);
}

keel_share *export_event(keel_event *event, const keel_attr *options, size_t count) {
  keel_share *share = NULL;
  assert_ok(keel_event_export(event, options, count, &share));
  return keep_share(share);
}

const char *token_of(keel_share *share) {
  const char *token = NULL;
  assert_ok(keel_share_token(share, &token));
  return case_text("%s", token);
}

int64_t share_fact(keel_share *share, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_share_facts(share, &facts));
  return int_fact(keep_facts(facts), name);
}

keel_tensor *import_tensor(keel_device *device, const char *token) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_import(device, token, PATIENCE, &tensor));
  return keep_tensor(tensor);
}

keel_event *import_event(const char *token) {
  keel_event *event = NULL;
  assert_ok(keel_event_import(token, PATIENCE, &event));
  return keep_event(event);
}
