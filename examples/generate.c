/*
 * Continues a prompt with the likeliest tokens of an exported language model, and prints their text. No Python runs.
 *
 *   python -m keel export openai-community/gpt2 --weights q8 --output gpt2.keel
 *   build/examples/generate gpt2.keel 20 464 885 417 286 257 4074 318
 *
 * docs/models.md describes the ports and the metadata.
 */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS, POSITIONS, SLOTS, BLOCK_TABLE, KV_LENS, Q_LENS, ROWS, INPUT_COUNT };

struct model {
  keel_device *device;
  keel_op *step, *likeliest;
  keel_tensor **outputs; /* The logits, and then the cache. */
  size_t output_count;
  int32_t blocks;
  int32_t *counting; /* 0, 1, 2, ...: a lone sequence's positions, its slots, and its blocks too. */
};

static void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(EXIT_FAILURE);
}

static void check(keel_status status) {
  if (status != KEEL_OK) fail(keel_status_name(status), keel_last_error());
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory) fail("generate", "out of memory");
  return memory;
}

static int32_t parse(const char *text) {
  char *end;
  const long long number = strtoll(text, &end, 10);
  if (end == text || *end || number < 0 || number > INT32_MAX) fail(text, "expected a whole number from 0");
  return (int32_t)number;
}

static const keel_attr *find(keel_facts *metadata, const char *name, int64_t kind) {
  const keel_attr *entry;
  check(keel_facts_find(metadata, name, &entry));
  if (entry->kind != kind) fail(name, "this metadata is of the wrong kind");
  return entry;
}

static int holds(const keel_attr *list, int32_t token) {
  for (size_t i = 0; i < list->count; ++i) {
    if (list->ints[i] == token) return 1;
  }
  return 0;
}

/* Gives a copy of a constant of one axis. */
static void *read_constant(keel_graph *graph, const char *name, keel_dtype dtype, int64_t *out_count) {
  keel_tensor *tensor;
  keel_tensor_desc desc = {.size = sizeof desc};
  check(keel_graph_find_constant(graph, name, &tensor));
  check(keel_tensor_describe(tensor, &desc));
  if (desc.dtype != dtype || desc.rank != 1) fail(name, "this constant has the wrong type or shape");
  *out_count = desc.shape[0];
  void *copy = allocate((size_t)*out_count, keel_dtype_size(dtype));
  check(keel_tensor_read(tensor, copy, (size_t)*out_count * keel_dtype_size(dtype)));
  keel_tensor_release(tensor);
  return copy;
}

/* The file's ports give the cache's shapes and types, for as many blocks as `capacity` tokens fill. */
static void allocate_outputs(struct model *model, keel_graph *graph, int32_t capacity) {
  keel_attr sizes[] = {KEEL_INT_ATTR("blocks", 1), KEEL_INT_ATTR("rows", 1)};
  const keel_schema *schema;
  keel_tensor_type type;
  check(keel_graph_port_type(graph, "k_cache.0", sizes, 2, &type));
  if (type.rank != 4 || type.shape[1] == 0) fail("k_cache.0", "this port is no paged cache");
  sizes[0].integer = model->blocks = (int32_t)((capacity + type.shape[1] - 1) / type.shape[1]);

  check(keel_graph_schema(graph, &schema));
  model->output_count = schema->output_count;
  model->outputs = (keel_tensor **)allocate(schema->output_count, sizeof(keel_tensor *));
  for (size_t i = 0; i < schema->output_count; ++i) {
    check(keel_graph_port_type(graph, schema->outputs[i].name, sizes, 2, &type));
    check(keel_tensor_create(model->device, type.dtype, type.shape, (size_t)type.rank, NULL, 0, &model->outputs[i]));
  }
}

static struct model open_model(keel_device *device, keel_graph *graph, int32_t capacity) {
  const keel_attr greedy[] = {KEEL_TEXT_ATTR("input", "logits"), KEEL_REAL_ATTR("temperature", 0)};
  struct model model = {.device = device, .counting = allocate((size_t)capacity, sizeof(int32_t))};
  for (int32_t i = 0; i < capacity; ++i) model.counting[i] = i;
  allocate_outputs(&model, graph, capacity);
  check(keel_graph_compile(graph, device, NULL, 0, &model.step));
  check(keel_op_create(device, "topk_topp_sampling", greedy, 2, &model.likeliest));
  return model;
}

static void close_model(struct model *model) {
  for (size_t i = 0; i < model->output_count; ++i) keel_tensor_release(model->outputs[i]);
  keel_op_release(model->step);
  keel_op_release(model->likeliest);
  free((void *)model->outputs);
  free(model->counting);
}

/* A list of `count` numbers, or with rank 2 a table of one row. */
static keel_tensor *wrap(keel_device *device, size_t rank, int32_t count, int32_t *numbers) {
  const int64_t shape[] = {1, count};
  const keel_tensor_desc desc = {
      .size = sizeof desc, .dtype = KEEL_I32, .rank = rank, .shape = shape + 2 - rank, .memory = numbers};
  keel_tensor *tensor;
  check(keel_tensor_wrap(device, &desc, NULL, NULL, &tensor));
  return tensor;
}

/* Appends `count` tokens to the `start` that the cache holds, and gives the one that is likeliest to follow. */
static int32_t feed(const struct model *model, int32_t *tokens, int32_t start, int32_t count) {
  int32_t length = start + count, last_row = count - 1, next;
  keel_tensor *inputs[INPUT_COUNT] = {
      [TOKENS] = wrap(model->device, 1, count, tokens),
      [POSITIONS] = wrap(model->device, 1, count, model->counting + start),
      [SLOTS] = wrap(model->device, 1, count, model->counting + start),
      [BLOCK_TABLE] = wrap(model->device, 2, model->blocks, model->counting),
      [KV_LENS] = wrap(model->device, 1, 1, &length),
      [Q_LENS] = wrap(model->device, 1, 1, &count),
      [ROWS] = wrap(model->device, 1, 1, &last_row),
  };
  keel_tensor *choice = wrap(model->device, 1, 1, &next);
  check(keel_op_run(model->step, inputs, INPUT_COUNT, model->outputs, model->output_count, NULL, NULL));
  check(keel_op_run(model->likeliest, model->outputs, 1, &choice, 1, NULL, NULL));
  for (int i = 0; i < INPUT_COUNT; ++i) keel_tensor_release(inputs[i]);
  keel_tensor_release(choice);
  return next;
}

static void continue_prompt(keel_device *device, keel_graph *graph, int32_t *prompt, int32_t length, int64_t most) {
  keel_facts *metadata;
  check(keel_graph_metadata(graph, &metadata));
  const keel_attr *stop = find(metadata, "stop_tokens", KEEL_ATTR_INTS);
  const keel_attr *special = find(metadata, "special_tokens", KEEL_ATTR_INTS);
  const int64_t context = find(metadata, "context_length", KEEL_ATTR_INT)->integer;
  if (length >= context || context > INT32_MAX) fail("the prompt", "it leaves no room in the model's context");
  const int32_t end = (int32_t)(length + most < context ? length + most : context);

  int64_t byte_count, offset_count;
  char *bytes = read_constant(graph, "token_bytes", KEEL_U8, &byte_count);
  int32_t *offsets = read_constant(graph, "token_offsets", KEEL_I32, &offset_count);
  struct model model = open_model(device, graph, end);

  int32_t token = 0;
  for (int32_t held = length; held < end; ++held) {
    token = held == length ? feed(&model, prompt, 0, length) : feed(&model, &token, held - 1, 1);
    if (holds(stop, token)) break;
    if (holds(special, token)) continue;
    if (token < 0 || token + 1 >= offset_count) fail("the model", "its logits give no token");
    const int32_t from = offsets[token], to = offsets[token + 1];
    if (from < 0 || from > to || to > byte_count) fail("token_offsets", "an entry is out of range");
    fwrite(bytes + from, 1, (size_t)(to - from), stdout);
    fflush(stdout);
  }
  putchar('\n');

  close_model(&model);
  free(offsets);
  free(bytes);
  keel_facts_release(metadata);
}

int main(int argc, char **argv) {
  if (argc < 4) fail("usage", "generate MODEL.keel MAX_TOKENS TOKEN_ID...");
  const int32_t most = parse(argv[2]), length = argc - 3;
  int32_t *prompt = allocate((size_t)length, sizeof(int32_t));
  for (int32_t i = 0; i < length; ++i) prompt[i] = parse(argv[3 + i]);

  keel_device *device;
  keel_graph *graph;
  check(keel_device_open("host", NULL, 0, &device));
  check(keel_graph_load(device, argv[1], NULL, 0, &graph));
  continue_prompt(device, graph, prompt, length, most);

  keel_graph_release(graph);
  keel_device_release(device);
  free(prompt);
  return 0;
}
