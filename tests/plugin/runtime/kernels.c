#include "kernels.h"

#include <inttypes.h>
#include <math.h>

#include "device.h"
#include "elements.h"

static double load_or_zero(const mockrt_tensor *tensor, int64_t position) {
  return is_present(tensor) ? load_real(tensor, position) : 0.0;
}

static int64_t last_size(const mockrt_tensor *tensor) { return tensor->shape[tensor->rank - 1]; }

static mockrt_status cast(const mockrt_kernel *kernel) {
  const mockrt_tensor *y = &kernel->outputs[0];
  const mockrt_tensor a = broadcast(&kernel->inputs[0], y);
  for (int64_t i = 0; i < element_count(y); ++i) move_element(y, i, &a, i);
  return MOCKRT_OK;
}

static mockrt_status add_or_multiply(const mockrt_kernel *kernel) {
  const mockrt_tensor *y = &kernel->outputs[0];
  const mockrt_tensor a = broadcast(&kernel->inputs[0], y);
  const mockrt_tensor b = broadcast(&kernel->inputs[1], y);
  const bool adds = kernel->opcode == MOCKRT_ADD;
  for (int64_t i = 0; i < element_count(y); ++i) {
    if (is_float(y)) {
      const double left = load_real(&a, i);
      const double right = is_present(&b) ? load_real(&b, i) : kernel->scalars[0];
      store_real(y, i, adds ? left + right : left * right);
    } else {
      const uint64_t left = load_integer(&a, i);
      const uint64_t right = is_present(&b) ? load_integer(&b, i) : (int64_t)kernel->scalars[0];
      store_integer(y, i, (int64_t)(adds ? left + right : left * right));
    }
  }
  return MOCKRT_OK;
}

static mockrt_status fill(const mockrt_kernel *kernel) {
  const mockrt_tensor *y = &kernel->outputs[0];
  const mockrt_tensor mask = broadcast(&kernel->inputs[1], y);
  for (int64_t i = 0; i < element_count(y); ++i) {
    if (is_present(&mask) && !load_integer(&mask, i)) {
      move_element(y, i, &kernel->inputs[0], i);
    } else {
      store_real(y, i, kernel->scalars[0]);
    }
  }
  return MOCKRT_OK;
}

static mockrt_status linear(const mockrt_kernel *kernel) {
  const mockrt_tensor *x = &kernel->inputs[0], *weight = &kernel->inputs[1];
  const mockrt_tensor *bias = &kernel->inputs[2], *residual = &kernel->inputs[3];
  const mockrt_tensor *y = &kernel->outputs[0];
  const int64_t depth = last_size(x);
  for (int64_t i = 0; i < element_count(y); ++i) {
    const int64_t row = i / last_size(y), column = i % last_size(y);
    double sum = load_or_zero(bias, column) + load_or_zero(residual, i);
    for (int64_t k = 0; k < depth; ++k) sum += load_real(x, row * depth + k) * load_real(weight, column * depth + k);
    store_real(y, i, sum);
  }
  return MOCKRT_OK;
}

static mockrt_status rms_norm(const mockrt_kernel *kernel) {
  const mockrt_tensor *x = &kernel->inputs[0], *weight = &kernel->inputs[1];
  const mockrt_tensor *bias = &kernel->inputs[2], *residual = &kernel->inputs[3];
  const mockrt_tensor *y = &kernel->outputs[0], *sum = &kernel->outputs[1];
  const mockrt_tensor *staged = &kernel->workspace; /* The outputs may overwrite the inputs. */
  const int64_t width = last_size(x);
  for (int64_t start = 0; start < element_count(x); start += width) {
    double squares = 0.0;
    for (int64_t i = 0; i < width; ++i) {
      const double value = round_to(x->type, load_real(x, start + i) + load_or_zero(residual, start + i));
      store_real(staged, i, value);
      squares += value * value;
    }
    const double scale = 1.0 / sqrt(squares / (double)width + kernel->scalars[0]);
    for (int64_t i = 0; i < width; ++i) {
      const double gain = load_real(weight, i) + kernel->scalars[1];
      store_real(y, start + i, load_real(staged, i) * scale * gain + load_or_zero(bias, i));
      if (is_present(sum)) move_element(sum, start + i, staged, i);
    }
  }
  return MOCKRT_OK;
}

static void move_row(const mockrt_tensor *target, int64_t to, const mockrt_tensor *source, int64_t from,
                     int64_t width) {
  for (int64_t i = 0; i < width; ++i) move_element(target, to * width + i, source, from * width + i);
}

static mockrt_status gather_rows(const mockrt_kernel *kernel) {
  const mockrt_tensor *x = &kernel->inputs[0], *index = &kernel->inputs[1];
  const mockrt_tensor *y = &kernel->outputs[0];
  const int64_t rows = x->shape[0], count = element_count(index);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = load_integer(index, i);
    if (row < -rows || row >= rows) {
      return report(MOCKRT_BAD_INDEX, "index holds %" PRId64 ", and x has %" PRId64 " rows", row, rows);
    }
    move_row(y, i, x, row < 0 ? row + rows : row, element_count(y) / count);
  }
  return MOCKRT_OK;
}

static mockrt_status cache_rows(const mockrt_kernel *kernel) {
  const mockrt_tensor *slots = &kernel->inputs[2];
  const int64_t capacity = kernel->outputs[0].shape[0] * kernel->outputs[0].shape[1], tokens = element_count(slots);
  for (int64_t token = 0; token < tokens; ++token) {
    const int64_t slot = load_integer(slots, token);
    if (slot >= capacity) {
      return report(MOCKRT_BAD_INDEX, "slots holds %" PRId64 ", and the cache has %" PRId64, slot, capacity);
    }
    for (int half = 0; half < 2 && slot >= 0; ++half) {
      const mockrt_tensor *source = &kernel->inputs[half];
      if (is_present(source)) move_row(&kernel->outputs[half], slot, source, token, element_count(source) / tokens);
    }
  }
  return MOCKRT_OK;
}

mockrt_status run_kernel(const mockrt_kernel *kernel) {
  static mockrt_status (*const kernels[])(const mockrt_kernel *) = {
      [MOCKRT_CAST] = cast,
      [MOCKRT_ADD] = add_or_multiply,
      [MOCKRT_MUL] = add_or_multiply,
      [MOCKRT_FILL] = fill,
      [MOCKRT_LINEAR] = linear,
      [MOCKRT_RMS_NORM] = rms_norm,
      [MOCKRT_GATHER_ROWS] = gather_rows,
      [MOCKRT_CACHE_ROWS] = cache_rows,
  };
  return kernels[kernel->opcode](kernel);
}
