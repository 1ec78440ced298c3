#include <unistd.h>

#include "guest.h"

static void set_up(void) {
  settle_threads();
  set_setting("KEEL_PLUGIN_PATH", PLUGIN_FOLDER);
  set_setting("XDG_RUNTIME_DIR", temporary_folder());
  reload_library();
}

int main(void) { return run_cases(set_up); }

void work_on(keel_device *device) {
  const int64_t count = is_host(device) ? 1 << 17 : 4; /* Enough for several tiles. */
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *y = zeros(device, SHAPE(count));
  submit(queue, compile(increments(2), device, NONE), TENSORS(zeros(device, SHAPE(count))), TENSORS(y));
  open_gate(hold_queue(queue));
  assert_fails(keel_event_wait(submit_failure(queue, device), PATIENCE), KEEL_OUT_OF_RANGE, "2");
  assert_floats(slice(y, 0, -1, INT64_MAX, 1), FLOATS(2));
}

const char *offer_tensor(keel_device *host) {
  keel_tensor *tensor = NULL;
  keel_share *share = NULL;
  const char *token = NULL;
  assert_ok(keel_tensor_create(host, KEEL_F32, SHAPE(3), ATTRS(int_attr("shareable", 1)), &tensor));
  assert_ok(keel_tensor_write(keep_tensor(tensor), (float[]){1, 2, 3}, 3 * sizeof(float)));
  assert_ok(keel_tensor_export(tensor, NONE, &share));
  assert_ok(keel_share_token(keep_share(share), &token));
  return token;
}

void import_offered_tensor(keel_device *host, const char *token) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_import(host, token, PATIENCE, &tensor));
  assert_floats(keep_tensor(tensor), FLOATS(1, 2, 3));
}

keel_listener *listen_at(const char *address, const char **out_address) {
  keel_listener *listener = NULL;
  assert_ok(keel_listener_create(address, NONE, &listener));
  assert_ok(keel_listener_address(keep_listener(listener), out_address));
  return listener;
}

keel_event *start_connecting(const char *address) {
  keel_event *connecting = NULL;
  assert_ok(keel_link_connect(address, NONE, PATIENCE, &connecting));
  return keep_event(connecting);
}

static keel_link *link_of(keel_event *event) {
  keel_link *link = NULL;
  assert_ok(keel_event_link(event, PATIENCE, &link));
  return keep_link(link);
}

keel_link *accept_link(keel_listener *listener) {
  keel_event *accepting = NULL;
  assert_ok(keel_listener_accept(listener, &accepting));
  return link_of(keep_event(accepting));
}

keel_link *finish_connecting(keel_event *connecting) {
  static char hello[] = "hello";
  keel_link *link = link_of(connecting);
  assert_ok(keel_link_send(link, 0, &(keel_piece){.data = hello, .bytes = sizeof hello}, 1, NULL, NULL));
  return link;
}

void receive_hello(keel_link *link) {
  const keel_piece piece = {.data = case_memory(sizeof "hello"), .bytes = sizeof "hello"};
  keel_event *received = NULL;
  assert_ok(keel_link_receive(link, 0, KEEL_TAG_ANY, &piece, 1, NULL, &received));
  assert_ok(keel_event_wait(keep_event(received), PATIENCE));
  assert_string_equal(piece.data, "hello");
}

const char *save_adder(double number) {
  keel_graph *graph = new_graph();
  const keel_value sum = add_node(graph, "elementwise", ATTRS(text_attr("op", "add"), real_attr("scalar", number)),
                                  VALUES(add_input(graph, "x", KEEL_F32, "n")));
  assert_ok(keel_graph_output(graph, "y", sum));
  const char *path = case_text("%s/adder.keel", temporary_folder());
  assert_ok(keel_graph_save(graph, path, NONE));
  return path;
}

void run_saved_adder(keel_device *host, const char *path, float number) {
  keel_graph *graph = NULL;
  assert_ok(keel_graph_load(host, path, NONE, &graph));
  keel_tensor *y = zeros(host, SHAPE(1));
  run(compile(keep_graph(graph), host, NONE), TENSORS(zeros(host, SHAPE(1))), TENSORS(y));
  assert_floats(y, FLOATS(number));
}

void use_a_link(const char *where) {
  const char *address = NULL;
  keel_listener *listener = listen_at(where, &address);
  keel_event *connecting = start_connecting(address);
  keel_link *accepted = accept_link(listener);
  finish_connecting(connecting);
  receive_hello(accepted);
}

static void use_a_group(keel_device *host) {
  keel_group *group = NULL;
  assert_ok(keel_group_join(host, case_text("guest-%d", getpid()), 0, 1, NONE, PATIENCE, &group));
  assert_ok(keel_group_barrier(keep_group(group), NULL, NULL));
}

static void use_everything(void) {
  keel_trace *trace = NULL;
  keel_watch *watch = NULL;
  assert_ok(keel_trace_create(ATTRS(int_attr("capacity", 1 << 20)), &trace));
  assert_ok(keel_trace_start(keep_trace(trace)));
  keel_device *host = open_device("host", ATTRS(int_attr("threads", 4), text_attr("domain", "guests")));
  work_on(host);
  work_on(open_device("mock", ATTRS(int_attr("block", 1))));
  import_offered_tensor(host, offer_tensor(host));
  use_a_link("shm:");
  use_a_group(host);
  assert_ok(keel_watch_create(&watch));
  assert_ok(keel_watch_add(keep_watch(watch), record(new_queue(host, NONE)), 0));
  assert_ok(keel_trace_stop(trace));
}

void work_everywhere(void) { run_and_tidy_up(use_everything); }
