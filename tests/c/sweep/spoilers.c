#include "spoilers.h"

struct handles live;

struct named_handle {
  const char *type;
  void *handle;
};

/* Gives NULL after the last. */
static struct named_handle live_handle(size_t index) {
  const struct named_handle handles[] = {
      {"keel_device *", live.device},
      {"keel_event *", live.event},
      {"keel_facts *", live.facts},
      {"keel_graph *", live.graph},
      {"keel_subscription *", live.subscription},
      {"keel_op *", live.op},
      {"keel_queue *", live.queue},
      {"keel_tensor *", live.tensor},
      {"keel_trace *", live.trace},
      {"keel_registration *", live.registration},
      {"keel_share *", live.share},
      {"keel_link *", live.link},
      {"keel_listener *", live.listener},
      {"keel_message *", live.message},
      {"keel_region *", live.region},
      {"keel_watch *", live.watch},
      {"keel_group *", live.group},
  };
  return index < COUNT(handles) ? handles[index] : (struct named_handle){NULL, NULL};
}

static bool same(const char *left, const char *right) { return strcmp(left, right) == 0; }

static bool is_handle_with(const char *type, const char *suffix) {
  for (size_t i = 0; live_handle(i).type; ++i) {
    if (same(type, case_text("%s%s", live_handle(i).type, suffix))) return true;
  }
  return false;
}

bool is_handle(const char *type) { return is_handle_with(type, ""); }

bool is_handle_result(const char *type) { return is_handle_with(type, "*"); }

static void add(struct spoilers *spoilers, const char *description, union argument value, bool is_absurd) {
  if (spoilers->count == MAX_SPOILERS) fail_with("too many spoilers");
  spoilers->items[spoilers->count++] = (struct spoiler){description, value, is_absurd};
}

#define ADD_NUMBER(spoilers, member, number) add(spoilers, #number, (union argument){.member = (number)}, true)

static void *add_copy(struct spoilers *spoilers, const char *description, const void *original, size_t bytes) {
  void *copy = memcpy(case_memory(bytes), original, bytes);
  add(spoilers, description, (union argument){.pointer = copy}, true);
  return copy;
}

/* Adds a copy of the array, after `change` to its element `first`. */
#define ADD_CHANGED(spoilers, array, count, change)                                              \
  do {                                                                                           \
    __typeof__(&*(array)) first = add_copy(spoilers, #change, array, (count) * sizeof *(array)); \
    change;                                                                                      \
  } while (0)

static bool spoil_number(struct spoilers *spoilers, const struct parameter *parameter) {
  const char *type = parameter->type, *name = parameter->name;
  if (same(type, "size_t")) {
    ADD_NUMBER(spoilers, size, SIZE_MAX);
    ADD_NUMBER(spoilers, size, (size_t)1 << 40);
  } else if (same(type, "keel_dtype") || same(type, "keel_value") || same(name, "level")) {
    ADD_NUMBER(spoilers, int32, 0);
    ADD_NUMBER(spoilers, int32, -2);
    ADD_NUMBER(spoilers, int32, 1000);
    ADD_NUMBER(spoilers, int32, INT32_MAX);
  } else if (same(name, "axis")) {
    ADD_NUMBER(spoilers, int32, INT32_MAX);
    ADD_NUMBER(spoilers, int32, INT32_MIN);
  } else if (same(name, "rank") || same(name, "size") || same(name, "peer") || same(type, "keel_atomic_operation") ||
             same(type, "keel_comparison")) {
    ADD_NUMBER(spoilers, int32, -1);
    ADD_NUMBER(spoilers, int32, 1000);
    ADD_NUMBER(spoilers, int32, INT32_MAX);
    ADD_NUMBER(spoilers, int32, INT32_MIN);
  } else if (same(name, "color")) {
    ADD_NUMBER(spoilers, int32, -2);
    ADD_NUMBER(spoilers, int32, INT32_MIN);
  } else if (same(name, "timeout_ns")) {
    ADD_NUMBER(spoilers, int64, -2);
    ADD_NUMBER(spoilers, int64, INT64_MIN);
  } else if (same(name, "offset") || same(name, "index")) {
    ADD_NUMBER(spoilers, int64, -1);
    ADD_NUMBER(spoilers, int64, INT64_MAX);
    ADD_NUMBER(spoilers, int64, INT64_MIN);
  } else if (same(name, "pid") || same(name, "queue_id")) {
    ADD_NUMBER(spoilers, int64, -1);
    ADD_NUMBER(spoilers, int64, INT64_MIN);
  } else if (same(name, "step")) {
    ADD_NUMBER(spoilers, int64, 0);
  } else {
    /* Every value of these is valid. */
    return same(name, "start") || same(name, "end") || same(name, "key") || same(name, "value") ||
           same(name, "expected") || same(name, "communicator") || same(name, "status") || same(type, "double") ||
           same(type, "uint64_t");
  }
  return true;
}

static void spoil_attrs(struct spoilers *spoilers, keel_attr *attrs, size_t count) {
  ADD_CHANGED(spoilers, attrs, count, first->name = NULL);
  ADD_CHANGED(spoilers, attrs, count, first->kind = 0);
  ADD_CHANGED(spoilers, attrs, count, first->kind = INT64_MAX);
  ADD_CHANGED(spoilers, attrs, count, *first = text_attr(first->name, NULL));
  ADD_CHANGED(spoilers, attrs, count, *first = ints_attr(first->name, NULL, 1));
  ADD_CHANGED(spoilers, attrs, count, *first = ints_attr(first->name, &first->integer, SIZE_MAX));
  ADD_CHANGED(spoilers, attrs, count, *first = constant_attr(first->name, NULL));
}

static void spoil_desc(struct spoilers *spoilers, keel_tensor_desc *desc, bool is_result) {
  static const int64_t negative[] = {-2, -2}, huge[] = {INT64_MAX, INT64_MAX};
  ADD_CHANGED(spoilers, desc, 1, first->size = 0);
  ADD_CHANGED(spoilers, desc, 1, first->size = sizeof first->size);
  if (is_result) return;
  ADD_CHANGED(spoilers, desc, 1, first->size = SIZE_MAX);
  ADD_CHANGED(spoilers, desc, 1, first->dtype = KEEL_DTYPE_NONE);
  ADD_CHANGED(spoilers, desc, 1, first->dtype = 1000);
  ADD_CHANGED(spoilers, desc, 1, first->flags = 1U << 31);
  ADD_CHANGED(spoilers, desc, 1, first->rank = SIZE_MAX);
  ADD_CHANGED(spoilers, desc, 1, first->shape = NULL);
  ADD_CHANGED(spoilers, desc, 1, first->shape = negative);
  ADD_CHANGED(spoilers, desc, 1, first->shape = huge);
  ADD_CHANGED(spoilers, desc, 1, first->strides = huge);
  ADD_CHANGED(spoilers, desc, 1, first->memory = NULL);
  ADD_CHANGED(spoilers, desc, 1, first->offset = INT64_MAX);
}

/* Spoils what a pointer points to. `count` means something only for an array. */
static void spoil_contents(struct spoilers *spoilers, const struct parameter *parameter, void *data, size_t count) {
  const char *type = parameter->type;
  if (same(type, "const int64_t *")) {
    ADD_CHANGED(spoilers, (int64_t *)data, count, *first = INT64_MAX);
    ADD_CHANGED(spoilers, (int64_t *)data, count, *first = INT64_MIN);
    ADD_CHANGED(spoilers, (int64_t *)data, count, *first = -1000);
  } else if (same(type, "const keel_value *")) {
    ADD_CHANGED(spoilers, (keel_value *)data, count, *first = INT32_MAX);
    ADD_CHANGED(spoilers, (keel_value *)data, count, *first = INT32_MIN);
  } else if (same(type, "keel_tensor *const *") || same(type, "keel_event *const *")) {
    ADD_CHANGED(spoilers, (void **)data, count, *first = live.queue);
  } else if (same(type, "const keel_piece *")) {
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, *first = ((keel_piece){.tensor = (keel_tensor *)live.queue}));
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, first->data = NULL);
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, first->offset = -1);
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, first->offset = INT64_MAX);
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, first->bytes = INT64_MIN);
    ADD_CHANGED(spoilers, (keel_piece *)data, 1, first->bytes = INT64_MAX);
  } else if (same(type, "const keel_tensor_type *")) {
    ADD_CHANGED(spoilers, (keel_tensor_type *)data, count, first->dtype = 1000);
    ADD_CHANGED(spoilers, (keel_tensor_type *)data, count, first->rank = -1);
    ADD_CHANGED(spoilers, (keel_tensor_type *)data, count, first->rank = INT32_MAX);
    ADD_CHANGED(spoilers, (keel_tensor_type *)data, count, first->shape[0] = -2);
    ADD_CHANGED(spoilers, (keel_tensor_type *)data, count, first->shape[0] = INT64_MAX);
  } else if (same(type, "const keel_attr *") && count > 0) {
    spoil_attrs(spoilers, data, count);
  } else if (same(type, "const keel_tensor_desc *const *")) {
    const size_t before = spoilers->count;
    spoil_desc(spoilers, *(keel_tensor_desc **)data, false);
    for (struct spoiler *spoiler = spoilers->items + before; spoiler < spoilers->items + spoilers->count; ++spoiler) {
      void **array = memcpy(case_memory(count * sizeof *array), data, count * sizeof *array);
      array[0] = spoiler->value.pointer;
      spoiler->value.pointer = array;
    }
  } else if (strstr(type, "keel_tensor_desc")) {
    spoil_desc(spoilers, data, same(parameter->name, "out_desc"));
  } else if (same(type, "const char *") && same(parameter->name, "shape")) {
    const char *const shapes[] = {"2 -7", "2 n+1", "99999999999999999999", "1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1"};
    for (size_t i = 0; i < COUNT(shapes); ++i) add_copy(spoilers, shapes[i], shapes[i], strlen(shapes[i]) + 1);
  }
}

/* An array's count is the next size_t. */
static size_t count_after(const struct function *function, void **arguments, unsigned index) {
  while (++index < function->count) {
    if (same(function->parameters[index].type, "size_t")) return *(size_t *)arguments[index];
  }
  return 0;
}

struct spoilers spoilers_for(const struct function *function, void **arguments, unsigned index) {
  const struct parameter *parameter = &function->parameters[index];
  struct spoilers spoilers = {0};
  if (function->types[index] != &ffi_type_pointer) {
    if (!spoil_number(&spoilers, parameter)) fail_with("no rule spoils `%s %s`", parameter->type, parameter->name);
    return spoilers;
  }
  add(&spoilers, "NULL", (union argument){.pointer = NULL}, false);
  for (size_t i = 0; is_handle(parameter->type) && live_handle(i).type; ++i) {
    const struct named_handle other = live_handle(i);
    if (other.handle && !same(other.type, parameter->type))
      add(&spoilers, other.type, (union argument){.pointer = other.handle}, false);
  }
  void *data = *(void **)arguments[index];
  if (data) spoil_contents(&spoilers, parameter, data, count_after(function, arguments, index));
  return spoilers;
}
