/*
 * A server's loop, on one thread. Requests join and leave one batch between steps, and a background job has the device
 * whenever they do not: each step interrupts it, in the middle of an operator.
 *
 *   python -m keel export openai-community/gpt2 --weights q8 --output gpt2.keel
 *   printf '8 464 885 417\n4 15496\n' | build/examples/serve gpt2.keel
 *
 * A request is a line: the most new tokens, and then the prompt's ids. A reply is that line's number and the likeliest
 * tokens. docs/models.md describes the ports and the metadata.
 */
#include <errno.h>
#include <keel/keel.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEATS = 4, MOST_TOKENS = 256, BLOCK = 16, SEAT_BLOCKS = MOST_TOKENS / BLOCK };
enum { TOKENS, POSITIONS, SLOTS, BLOCK_TABLE, KV_LENS, Q_LENS, ROWS, INPUT_COUNT };

/* A place in a batch, with its own blocks of the cache. It is free while `length` is 0. */
struct seat {
  long number;
  int32_t tokens[MOST_TOKENS];
  int32_t prompt_length, cached, length, end;
};

/* One step at a time is under way, and has `inputs` and `choices` until its event ends. */
struct batch {
  keel_queue *queue;
  keel_tensor **outputs; /* The logits, and then the cache. */
  keel_event *step;
  long steps;
  struct seat seats[SEATS], *running[SEATS];
  int32_t size, inputs[INPUT_COUNT][SEATS * MOST_TOKENS], choices[SEATS];
};

enum { REQUESTS, BACKGROUND, BATCH_COUNT };

static struct {
  keel_device *device;
  keel_op *model, *likeliest;
  keel_facts *metadata;
  keel_watch *watch;
  size_t output_count;
  int64_t vocabulary;
  int32_t longest;
  struct batch batches[BATCH_COUNT];
} server;

static struct {
  char text[16 * MOST_TOKENS];
  size_t length;
  long lines;
  int ended;
} input;

static void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(EXIT_FAILURE);
}

static void check(keel_status status) {
  if (status != KEEL_OK) fail(keel_status_name(status), keel_last_error());
}

static const keel_attr *find(keel_facts *facts, const char *name) {
  const keel_attr *entry;
  check(keel_facts_find(facts, name, &entry));
  return entry;
}

static void open_batch(struct batch *batch, keel_graph *graph, const char *name, int64_t priority, int64_t seats) {
  const keel_attr options[] = {KEEL_TEXT_ATTR("name", name), KEEL_INT_ATTR("priority", priority)};
  check(keel_queue_create(server.device, options, 2, &batch->queue));

  const keel_attr sizes[] = {KEEL_INT_ATTR("blocks", seats * SEAT_BLOCKS), KEEL_INT_ATTR("rows", seats)};
  const keel_schema *schema;
  check(keel_graph_schema(graph, &schema));
  server.output_count = schema->output_count;
  batch->outputs = (keel_tensor **)calloc(schema->output_count, sizeof(keel_tensor *));
  if (!batch->outputs) fail("serve", "out of memory");
  for (size_t i = 0; i < schema->output_count; ++i) {
    keel_tensor_type type;
    check(keel_graph_port_type(graph, schema->outputs[i].name, sizes, 2, &type));
    check(keel_tensor_create(server.device, type.dtype, type.shape, (size_t)type.rank, NULL, 0, &batch->outputs[i]));
  }
}

static void open_server(const char *path) {
  const keel_attr greedy[] = {KEEL_TEXT_ATTR("input", "logits"), KEEL_REAL_ATTR("temperature", 0)};
  keel_graph *graph;
  check(keel_device_open("host", NULL, 0, &server.device));
  check(keel_graph_load(server.device, path, NULL, 0, &graph));
  check(keel_graph_metadata(graph, &server.metadata));
  server.vocabulary = find(server.metadata, "vocab_size")->integer;
  const int64_t context = find(server.metadata, "context_length")->integer;
  server.longest = context < MOST_TOKENS ? (int32_t)context : MOST_TOKENS;

  /* An operator is immutable, so both queues run the one copy of the weights. */
  check(keel_graph_compile(graph, server.device, NULL, 0, &server.model));
  check(keel_op_create(server.device, "topk_topp_sampling", greedy, 2, &server.likeliest));
  open_batch(&server.batches[REQUESTS], graph, "requests", 10, SEATS);
  open_batch(&server.batches[BACKGROUND], graph, "background", -10, 1);
  check(keel_watch_create(&server.watch));
  keel_graph_release(graph);
}

static void close_server(void) {
  check(keel_device_close(server.device, KEEL_FOREVER)); /* This cancels the background job. */
  for (struct batch *batch = server.batches; batch < server.batches + BATCH_COUNT; ++batch) {
    for (size_t i = 0; i < server.output_count; ++i) keel_tensor_release(batch->outputs[i]);
    free((void *)batch->outputs);
    keel_event_release(batch->step);
    keel_queue_release(batch->queue);
  }
  keel_watch_release(server.watch);
  keel_op_release(server.likeliest);
  keel_op_release(server.model);
  keel_facts_release(server.metadata);
  keel_device_release(server.device);
}

/* A list of `count` numbers, or with rank 2 a table of so many seats' blocks. */
static keel_tensor *wrap(int32_t *numbers, int64_t count, size_t rank) {
  const int64_t shape[] = {count, SEAT_BLOCKS};
  const keel_tensor_desc desc = {
      .size = sizeof desc, .dtype = KEEL_I32, .rank = rank, .shape = shape, .memory = numbers};
  keel_tensor *tensor;
  check(keel_tensor_wrap(server.device, &desc, NULL, NULL, &tensor));
  return tensor;
}

/* Packs what the cache lacks of each seat, which is a whole prompt or one token, and gives the count of tokens. */
static int32_t pack(struct batch *batch) {
  int32_t count = 0;
  batch->size = 0;
  for (int32_t place = 0; place < SEATS; ++place) {
    struct seat *seat = &batch->seats[place];
    if (seat->length == 0) continue;
    for (int32_t position = seat->cached; position < seat->length; ++position, ++count) {
      batch->inputs[TOKENS][count] = seat->tokens[position];
      batch->inputs[POSITIONS][count] = position;
      batch->inputs[SLOTS][count] = place * MOST_TOKENS + position;
    }
    const int32_t row = batch->size++;
    for (int32_t i = 0; i < SEAT_BLOCKS; ++i)
      batch->inputs[BLOCK_TABLE][row * SEAT_BLOCKS + i] = place * SEAT_BLOCKS + i;
    batch->inputs[KV_LENS][row] = seat->length;
    batch->inputs[Q_LENS][row] = seat->length - seat->cached;
    batch->inputs[ROWS][row] = count - 1;
    batch->running[row] = seat;
  }
  return count;
}

/* Submits a step if any seat is taken, and does not wait. The commands hold their tensors. */
static void start_step(struct batch *batch) {
  const int32_t count = pack(batch);
  if (count == 0) return;
  keel_tensor *inputs[INPUT_COUNT], *all_logits = batch->outputs[0], *choices = wrap(batch->choices, batch->size, 1);
  for (int i = 0; i < INPUT_COUNT; ++i) {
    inputs[i] = wrap(batch->inputs[i], i < BLOCK_TABLE ? count : batch->size, i == BLOCK_TABLE ? 2 : 1);
  }
  check(keel_tensor_slice(all_logits, 0, 0, batch->size, 1, &batch->outputs[0]));

  check(keel_op_run(server.model, inputs, INPUT_COUNT, batch->outputs, server.output_count, batch->queue, NULL));
  check(keel_op_run(server.likeliest, batch->outputs, 1, &choices, 1, batch->queue, &batch->step));
  check(keel_watch_add(server.watch, batch->step, (uint64_t)(batch - server.batches)));

  keel_tensor_release(batch->outputs[0]);
  batch->outputs[0] = all_logits;
  keel_tensor_release(choices);
  for (int i = 0; i < INPUT_COUNT; ++i) keel_tensor_release(inputs[i]);
}

static int is_stop_token(int32_t token) {
  const keel_attr *stop = find(server.metadata, "stop_tokens");
  for (size_t i = 0; i < stop->count; ++i) {
    if (stop->ints[i] == token) return 1;
  }
  return 0;
}

static void finish_step(struct batch *batch) {
  check(keel_event_wait(batch->step, 0)); /* It has ended, and this gives its result. */
  keel_event_release(batch->step);
  batch->step = NULL;
  ++batch->steps;
  if (batch == &server.batches[BACKGROUND]) return; /* A real job would keep its result, and take the next text. */

  for (int32_t row = 0; row < batch->size; ++row) {
    struct seat *seat = batch->running[row];
    seat->cached = seat->length;
    seat->tokens[seat->length++] = batch->choices[row];
    if (seat->length < seat->end && !is_stop_token(batch->choices[row])) continue;
    printf("%ld:", seat->number);
    for (int32_t i = seat->prompt_length; i < seat->length; ++i) printf(" %d", seat->tokens[i]);
    putchar('\n');
    seat->length = 0;
  }
}

/* Gives the reason if it is refused. One bad token would fail a whole step, so none gets that far. */
static const char *parse_request(char *line, struct seat *seat) {
  const long most = strtol(line, &line, 10);
  int32_t length = 0;
  for (char *end;; line = end) {
    const long token = strtol(line, &end, 10);
    if (end == line) break;
    if (token < 0 || token >= server.vocabulary) return "the model has no such token";
    if (length + 1 >= server.longest) return "the prompt is too long";
    seat->tokens[length++] = (int32_t)token;
  }
  if (most < 1 || length == 0 || line[strspn(line, " \t\r")]) return "expected MAX_TOKENS TOKEN_ID...";
  seat->prompt_length = seat->length = length;
  seat->cached = 0;
  seat->end = most < server.longest - length ? length + (int32_t)most : server.longest;
  return NULL;
}

static char *end_of_line(void) { return memchr(input.text, '\n', input.length); }

static void admit_requests(struct batch *batch) {
  for (struct seat *seat = batch->seats; seat < batch->seats + SEATS; ++seat) {
    for (char *end; seat->length == 0 && (end = end_of_line());) {
      *end = '\0';
      seat->number = ++input.lines;
      const char *refusal = parse_request(input.text, seat);
      if (refusal) printf("%ld: refused: %s\n", seat->number, refusal);
      input.length -= (size_t)(end + 1 - input.text);
      memmove(input.text, end + 1, input.length);
    }
  }
}

static void read_input(void) {
  if (input.length == sizeof input.text) fail("standard input", "a line is too long");
  const ssize_t count = read(STDIN_FILENO, input.text + input.length, sizeof input.text - input.length);
  if (count < 0) fail("standard input", strerror(errno));
  input.length += (size_t)count;
  input.ended = count == 0;
  if (input.ended && input.length > 0) input.text[input.length++] = '\n';
}

static void serve(void) {
  struct batch *requests = &server.batches[REQUESTS], *background = &server.batches[BACKGROUND];
  background->seats[0].length = server.longest; /* A long text of token 0, which it reads again and again. */
  int32_t descriptor;
  check(keel_watch_descriptor(server.watch, &descriptor));

  for (;;) {
    if (!background->step) start_step(background);
    if (!requests->step) {
      admit_requests(requests);
      start_step(requests);
    }
    fflush(stdout);
    if (input.ended && !requests->step) return;

    const int wants_input = !input.ended && !end_of_line();
    struct pollfd ready[] = {{descriptor, POLLIN, 0}, {wants_input ? STDIN_FILENO : -1, POLLIN, 0}};
    if (poll(ready, 2, -1) < 0 && errno != EINTR) fail("poll", strerror(errno));
    if (ready[1].revents) read_input();

    uint64_t ended[BATCH_COUNT];
    size_t count;
    check(keel_watch_take(server.watch, ended, BATCH_COUNT, &count));
    for (size_t i = 0; i < count; ++i) finish_step(&server.batches[ended[i]]);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) fail("usage", "serve MODEL.keel < REQUESTS");
  open_server(argv[1]);
  serve();

  keel_facts *facts;
  check(keel_queue_facts(server.batches[BACKGROUND].queue, &facts));
  fprintf(stderr, "%ld requests in %ld steps; the background job made %ld passes and was interrupted %ld times\n",
          input.lines, server.batches[REQUESTS].steps, server.batches[BACKGROUND].steps,
          (long)find(facts, "interruptions")->integer);
  keel_facts_release(facts);
  close_server();
  return 0;
}
