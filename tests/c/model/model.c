#include "model.h"

#define BIT(status) (1U << (status))

struct view whole(int storage) { return (struct view){storage, 0, {ROWS, COLUMNS}, {COLUMNS, 1}}; }

struct view sliced(struct view view, int axis, int64_t start, int64_t count, int64_t step) {
  view.offset += start * view.strides[axis];
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

struct view permuted(struct view view) {
  return (struct view){view.storage, view.offset, {view.shape[1], view.shape[0]}, {view.strides[1], view.strides[0]}};
}

static float *element(struct model *model, const struct view *view, int64_t row, int64_t column) {
  return &model->elements[view->storage][view->offset + row * view->strides[0] + column * view->strides[1]];
}

static void write_target(struct model *model, const struct command *command) {
  for (int64_t row = 0; row < command->target.shape[0]; ++row) {
    for (int64_t column = 0; column < command->target.shape[1]; ++column) {
      float *target = element(model, &command->target, row, column);
      const float given = command->kind == FILL ? command->value : *element(model, &command->source, row, column);
      *target = command->status ? NAN : command->kind == ADD ? *target + given : given;
    }
  }
}

bool observe_queue(struct model *model, int queue, keel_status status) {
  return (model->possible[queue] &= BIT(status)) != 0;
}

/* What a queue that had not failed can be after the command. */
static uint32_t outcomes(const struct command *command) {
  const bool has_event = command->kind != WAIT;
  const keel_status natural = command->awaited ? command->awaited->status : command->natural;
  const bool ran = command->cancelled != SURELY && (!has_event || command->status == natural);
  const bool dropped = command->cancelled != NEVER && (!has_event || command->status == KEEL_CANCELLED);
  return (ran ? BIT(natural) : 0) | (dropped ? BIT(KEEL_OK) : 0);
}

bool apply(struct model *model, const struct command *command) {
  if (command->refused) return observe_queue(model, command->queue, command->status);
  bool may_have_run = command->cancelled != SURELY;
  if (command->queue >= 0) {
    uint32_t *possible = &model->possible[command->queue];
    const bool was_healthy = *possible & BIT(KEEL_OK);
    if (model->is_host && !was_healthy) may_have_run = false;
    uint32_t failures = *possible & ~BIT(KEEL_OK);
    if (command->kind != WAIT) failures &= BIT(command->status);
    *possible = failures | (was_healthy ? outcomes(command) : 0);
    if (!*possible) return false;
  }
  if (command->kind <= ADD && may_have_run) write_target(model, command);
  return true;
}
