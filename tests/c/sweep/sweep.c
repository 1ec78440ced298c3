#include "sweep.h"

#include <ctype.h>

#define STALE_MARK "left-by-an-earlier-call"
#define UNTOUCHED_BYTES sizeof(int32_t) /* The smallest result. */

static const char *current_case, *nullable;

static bool has_word(const char *text, const char *word) {
  for (const char *found = strstr(text, word); found; found = strstr(found + 1, word)) {
    const unsigned char before = found == text ? ' ' : found[-1], after = found[strlen(word)];
    if (!isalnum(before) && before != '_' && !isalnum(after) && after != '_') return true;
  }
  return false;
}

/* Gives where a call puts its result number `index`, or NULL if that is no result. */
static void *result_at(const struct function *function, void **arguments, unsigned index) {
  const struct parameter *parameter = &function->parameters[index];
  const bool is_result = strncmp(parameter->name, "out_", 4) == 0 && !strstr(parameter->type, "keel_tensor_desc");
  return is_result ? *(void **)arguments[index] : NULL;
}

static void poison_results(const struct function *function, void **arguments) {
  for (unsigned i = 0; i < function->count; ++i) {
    void *result = result_at(function, arguments, i);
    if (result) memset(result, 0xA5, is_handle_result(function->parameters[i].type) ? sizeof(void *) : UNTOUCHED_BYTES);
  }
}

static const char *fault_in_results(const struct function *function, void **arguments) {
  for (unsigned i = 0; i < function->count; ++i) {
    void *result = result_at(function, arguments, i);
    if (!result) continue;
    const char *name = function->parameters[i].name;
    if (is_handle_result(function->parameters[i].type)) {
      if (*(void **)result) return case_text("it did not clear %s", name);
    } else if (memcmp(result, "\xA5\xA5\xA5\xA5", UNTOUCHED_BYTES) != 0) {
      return case_text("it changed %s", name);
    }
  }
  return NULL;
}

static bool is_refusal(keel_status status, const struct function *function, const struct spoiler *spoiler) {
  const bool may_be_past_the_file = strcmp(function->name, "keel_tensor_map") == 0 && status == KEEL_IO_ERROR;
  return status == KEEL_INVALID_ARGUMENT ||
         (spoiler->is_absurd && (status == KEEL_LIMIT_EXCEEDED || may_be_past_the_file));
}

static bool is_refused_clearly(struct function *function, void **valid, unsigned index, struct spoiler spoiler) {
  void *arguments[MAX_PARAMETERS];
  memcpy(arguments, valid, function->count * sizeof *valid);
  arguments[index] = &spoiler.value;
  poison_results(function, arguments);
  const keel_schema *schema = NULL;
  assert_fails(keel_schema_find(STALE_MARK, &schema), KEEL_NOT_FOUND, STALE_MARK);

  const keel_status status = (keel_status)call_function(function, arguments);

  const char *name = function->parameters[index].name, *message = keel_last_error();
  const char *fault = fault_in_results(function, arguments);
  if (strstr(message, STALE_MARK) || !has_word(message, name)) fault = "the message does not name the argument";
  if (!is_refusal(status, function, &spoiler)) fault = "that is not a refusal";
  if (fault)
    printf("%s spoiled with `%s` gave %s \"%s\": %s\n", name, spoiler.description, keel_status_name(status), message,
           fault);
  return !fault;
}

struct call {
  struct function *function;
  void **arguments;
};

static int make_call(void *argument) {
  const struct call *call = argument;
  return (keel_status)call_function(call->function, call->arguments);
}

static bool is_closed_in_a_child(struct function *function, void **arguments) {
  if (!is_handle(function->parameters[0].type)) return true;
  const int status = in_child(make_call, &(struct call){function, arguments});
  if (status == (strstr(function->name, "_release") ? KEEL_OK : KEEL_CLOSED)) return true;
  printf("in a forked child, the call gave %d (%s)\n", status, keel_status_name(status));
  return false;
}

static ffi_arg sweep(struct function *function, void **arguments) {
  assert_string_equal(current_case, case_text("sweep_%s", function->name));
  bool passed = is_closed_in_a_child(function, arguments);
  for (unsigned index = 0; index < function->count; ++index) {
    const struct spoilers spoilers = spoilers_for(function, arguments, index);
    for (const struct spoiler *spoiler = spoilers.items; spoiler < spoilers.items + spoilers.count; ++spoiler) {
      if (strcmp(spoiler->description, "NULL") == 0 && has_word(nullable, function->parameters[index].name)) continue;
      passed &= is_refused_clearly(function, arguments, index, *spoiler);
    }
  }
  if (!passed) fail_with("%s does not refuse every bad argument clearly", function->name);
  return call_function(function, arguments);
}

void sweep_next_call(const char *case_name, const char *may_be_null) {
  current_case = case_name;
  nullable = may_be_null;
  intercept_next_call(sweep);
}
