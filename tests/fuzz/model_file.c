/*
 * Loads damaged model files, and compiles and runs those that pass. Any status but KEEL_INTERNAL is a fair answer: the
 * findings are crashes, hangs and the sanitizers' reports.
 */
#include "model_file.h"

#include <fcntl.h>
#include <glob.h>
#include <keel/keel.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mutate.h"
#include "rounds.h"

enum { MOST_PORTS = 64, MOST_BYTES = 1 << 22 };
#define RUN_NS INT64_C(100000000)

static keel_device *host;
static keel_queue *queue;
static struct bytes current;
static struct bytes *files;
static size_t file_count;
static int last_round;
static long tried, ran;

static bool passes(keel_status status) {
  if (status != KEEL_OK) reach(keel_last_error());
  if (status != KEEL_INTERNAL) return status == KEEL_OK;
  fprintf(stderr, "KEEL_INTERNAL: %s\n", keel_last_error());
  abort();
}

/* Indices are mostly in range for the small shapes of the files. */
static void fill(keel_dtype dtype, void *memory, size_t count) {
  const uint64_t limit = 1 + below(8), wild = below(4) == 0 ? 1 + below(16) : 0;
  for (size_t i = 0; i < count; ++i) {
    const int64_t odd[] = {-1, -2, 1000, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    const int64_t number = wild && below(wild) == 0 ? odd[below(7)] : (int64_t)below(limit);
    if (dtype == KEEL_F32) {
      ((float *)memory)[i] = number == -2 ? __builtin_nanf("") : (float)number;
    } else {
      memcpy((char *)memory + i * keel_dtype_size(dtype), &number, keel_dtype_size(dtype));
    }
  }
}

/* NULL if it would be large. Each has a block of just its size. */
static keel_tensor *random_tensor(const keel_tensor_type *type) {
  size_t count = 1;
  for (int32_t axis = 0; axis < type->rank; ++axis) count *= type->shape[axis];
  const size_t bytes = count * keel_dtype_size(type->dtype);
  if (bytes > MOST_BYTES) return NULL;
  void *memory = malloc(bytes + (bytes == 0));
  fill(type->dtype, memory, count);
  const keel_tensor_desc desc = {sizeof desc, type->dtype, 0, type->rank, type->shape, NULL, memory, 0};
  keel_tensor *tensor = NULL;
  if (!passes(keel_tensor_wrap(host, &desc, free, memory, &tensor))) free(memory);
  return tensor;
}

static void run(keel_graph *graph, keel_op *op, const keel_schema *schema) {
  const size_t inputs = schema->input_count, outputs = schema->output_count;
  const int64_t symbol = (int64_t)below(7);
  keel_tensor_type types[MOST_PORTS];
  for (size_t i = 0; i < inputs + outputs; ++i) {
    const keel_port *port = i < inputs ? &schema->inputs[i] : &schema->outputs[i - inputs];
    if (!passes(keel_graph_port_type(graph, port->name, NULL, 0, &types[i]))) return;
    for (int32_t axis = 0; axis < types[i].rank; ++axis) {
      if (types[i].shape[axis] < 0) types[i].shape[axis] = symbol;
    }
  }
  if (!passes(keel_op_infer(op, types, inputs, types + inputs, outputs))) return;

  keel_tensor *tensors[MOST_PORTS];
  for (size_t i = 0; i < inputs + outputs; ++i) tensors[i] = random_tensor(&types[i]);
  if (passes(keel_op_run(op, tensors, inputs, tensors + inputs, outputs, queue, NULL))) {
    if (passes(keel_queue_synchronize(queue, RUN_NS))) {
      ++ran;
      reach("it ran");
    }
    keel_queue_cancel(queue); /* A valid graph may ask for any amount of work. */
    keel_queue_synchronize(queue, KEEL_FOREVER);
    keel_queue_reset(queue);
  }
  for (size_t i = 0; i < inputs + outputs; ++i) keel_tensor_release(tensors[i]);
}

static void try_current(void) {
  keel_graph *graph = NULL;
  if (!passes(keel_graph_load_memory(host, current.data, current.size, NULL, NULL, NULL, 0, &graph))) return;
  reach("it loaded");
  keel_facts *facts = NULL;
  const keel_schema *schema = NULL;
  keel_op *op = NULL;
  if (passes(keel_graph_facts(graph, &facts)) && passes(keel_graph_schema(graph, &schema)) &&
      passes(keel_graph_compile(graph, host, NULL, 0, &op)) &&
      schema->input_count + schema->output_count <= MOST_PORTS) {
    run(graph, op, schema);
  }
  keel_op_release(op);
  keel_facts_release(facts);
  keel_graph_release(graph);
}

static struct bytes map_file(const char *path) {
  const int descriptor = open(path, O_RDONLY);
  const off_t size = descriptor < 0 ? 0 : lseek(descriptor, 0, SEEK_END);
  char *data = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
  if (data == MAP_FAILED) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  close(descriptor);
  return (struct bytes){data, size};
}

void open_model_files(void) {
  const keel_attr threads = KEEL_INT_ATTR("threads", 2);
  glob_t found;
  last_round = open("last-round.keel", O_WRONLY | O_CREAT, 0666);
  if (last_round < 0 || glob("corpus/*.keel", 0, NULL, &found) != 0 || keel_device_open("host", &threads, 1, &host) ||
      keel_queue_create(host, NULL, 0, &queue)) {
    fputs("expected corpus/*.keel, in a folder that can be written\n", stderr);
    exit(EXIT_FAILURE);
  }
  file_count = found.gl_pathc;
  files = calloc(file_count, sizeof *files);
  for (size_t i = 0; i < file_count; ++i) files[i] = map_file(found.gl_pathv[i]);
  globfree(&found);
}

void try_a_model_file(void) {
  const struct bytes file = files[below(file_count)];
  current = mutate(file, files[below(file_count)]);
  /* Written first, since a crash gives no chance to afterwards. */
  if (pwrite(last_round, current.data, current.size, 0) < 0 || ftruncate(last_round, (off_t)current.size) != 0) abort();
  ++tried;
  try_current();
  free(current.data);
}

void close_model_files(void) {
  free(files);
  close(last_round);
  keel_queue_release(queue);
  keel_device_release(host);
  if (ran >= tried / 50) return;
  fprintf(stderr, "only %ld of %ld damaged files ran, which tests little past the parser\n", ran, tried);
  exit(EXIT_FAILURE);
}
