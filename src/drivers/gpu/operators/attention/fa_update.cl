// Merges results over disjoint keys. A lane has eight channels of a row, of which there are `runs`, and at least one.
#include "exponential.cl"

DEVICE void fa_update(Work work, Tensor y, Tensor lse_out, Tensor parts, Tensor lse, i64 count, i64 runs, i64 width,
                      i64 part_count) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 row = item / runs, first = item % runs * 8;
  GLOBAL const float* const logs = (GLOBAL const float*)lse.data + row * lse.stride[1];
  float top = -3.40282347e38f, sum = 0.0f;
  for (i64 part = 0; part < part_count; ++part) top = fmax(top, logs[at1(lse, part)]);
  for (i64 part = 0; part < part_count; ++part) sum += exp_of_negative(logs[at1(lse, part)] - top);

  float mixed[8] = {0.0f};
  for (i64 part = 0; part < part_count; ++part) {
    if (logs[at1(lse, part)] == -INFINITY) continue;
    const float weight = exp_of_negative(logs[at1(lse, part)] - top) / sum;
    float numbers[8];
    load8(parts, at3(parts, part, row, first), parts.stride[2], width - first, numbers);
    UNROLL for (int i = 0; i < 8; ++i) mixed[i] = fma(weight, numbers[i], mixed[i]);
  }
  store8(y, at2(y, row, first), y.stride[1], width - first, mixed);
  if (present(lse_out) && first == 0) store(lse_out, at1(lse_out, row), top + log(sum));
}
