// The sampler's kernels, but for those that draw from many candidates.
#include "sampling_row.cl"
#include "uniforms.cl"

// Gives the best key of each part of a row. If there are bins it clears them, and after the keys it gives each part's
// least value above `weightless`.
DEVICE void survey_rows(Work work, Tensor found, Tensor bins, Tensor x, i64 count, i64 parts, float weightless) {
  const i64 line = work.group / parts, part = work.group % parts;
  u64 best = 0;
  float least = INFINITY;
  for (i64 first = (part * LANES + work.lane) * 16; first < count; first += parts * LANES * 16) {
    Octet octets[2];
    EACH for (int i = 0; i < 2; ++i) {
      octets[i] = fetch8(x, at2(x, line, first + 8 * i), x.stride[1], count - first - 8 * i);
    }
    EACH for (int i = 0; i < 16; ++i) {
      const float value = value_in(octets + i / 8, x.dtype, i % 8);
      const u64 key = first + i < count ? key_of_float(value, first + i, NAN_LAST) : 0;
      best = LARGER_KEY(key, best);
      if (first + i < count && value > weightless) least = fmin(least, value);
    }
  }
  best = group_best(work, best);
  least = -group_max(work, -least);
  if (work.lane == 0) keys_of(found, line)[part] = best;
  if (!present(bins)) return;
  if (work.lane == 0) keys_of(found, line)[parts + part] = as_uint(least);
  GLOBAL u32* const words = (GLOBAL u32*)bins.data + at1(bins, line);
  for (i64 i = part * LANES + work.lane; i < bins.stride[0]; i += parts * LANES) words[i] = 0;
}

// Finds the first key whose running mass exceeds the target, or else the last, and gives that mass. `count` is not 0.
DEVICE u64 walk_sorted(Row row, GLOBAL const u64* sorted, i64 count, u64 target, u64* key) {
  *key = row.best;
  u64 running = mass_of(row, row.best);
  for (i64 first = 1; first < count && running <= target; first += 4) {
    // Weighing does not wait for the running mass.
    u64 keys[4], masses[4];
    EACH for (int i = 0; i < 4; ++i) {
      keys[i] = first + i < count ? sorted[first + i] : 0;
      masses[i] = mass_of(row, keys[i]);
    }
    EACH for (int i = 0; i < 4; ++i) {
      if (running <= target && keys[i] != 0) *key = keys[i];
      if (running <= target) running += masses[i];
    }
  }
  return running;
}

// A lane settles how a row is weighed and cut. `found` has the row's candidates in order, or else what survey_rows()
// gave for its `parts`. If `index` is present it draws too, from those candidates or from the best alone.
DEVICE void settle_rows(Work work, Tensor index, Tensor prob, Tensor rows, Tensor found, Tensor row_top_k,
                        Tensor row_top_p, Tensor row_temperature, Tensor given, Tensor rng, i64 lines, i64 count,
                        int parts, bool logits, float temperature, i64 top_k, u64 top_p, i64 seed, Check top_p_check,
                        Check temperature_check, Check uniform_check) {
  const i64 line = item_of(work);
  if (line >= lines) return;
  if (present(row_top_p)) {
    const float p = load(row_top_p, at1(row_top_p, line));
    top_p = (u64)(checked(p, p >= 0.0f && p <= 1.0f, line, top_p_check) * 0x1p63f);
  }
  temperature = load_or(row_temperature, at1(row_temperature, line), temperature);
  temperature = checked(temperature, temperature >= 0.0f && temperature < INFINITY, line, temperature_check);
  if (present(row_top_k)) top_k = load_integer(row_top_k, at1(row_top_k, line));
  const float u = uniform_of(given, rng, seed, line, 0, uniform_check);

  GLOBAL const u64* const keys = keys_of(found, line);
  u64 best = count > 0 ? keys[0] : 0;
  float least = INFINITY;
  for (int first = 0; first < parts; first += 16) {
    EACH for (int i = 0; i < 16; ++i) {
      const int part = first + i < parts ? first + i : 0;
      best = LARGER_KEY(keys[part], best);
      if (!present(index)) least = fmin(least, as_float((u32)keys[parts + part]));
    }
  }
  Row row = weighing(best, least, count, logits, temperature);
  row.top_k = logits && temperature == 0.0f ? 1 : top_k > 0 && top_k < count ? top_k : count;
  row.top_p = top_p;
  row.u = (u64)(u * 0x1p63f);

  if (present(index)) {
    u64 key = 0;
    if (count > 0) row.total = walk_sorted(row, keys, row.top_k, WHOLE, &key);
    if (row.total > 0 && top_p < WHOLE) {
      row.total = walk_sorted(row, keys, row.top_k, top_p_target(row, row.total), &key);
      row.last = key;
    }
    if (row.total > 0) walk_sorted(row, keys, row.top_k, part_of(row.total, row.u), &key);
    write_draw(index, prob, line, row, key);
  }
  if (present(rows)) *row_of(rows, line) = row;
}

// A lane writes one of the `listed` likeliest tokens of a row, of which `sorted` has the first `known`.
DEVICE void list_likeliest(Work work, Tensor top_index, Tensor top_logprobs, Tensor rows, Tensor sorted, i64 lines,
                           i64 listed, i64 known) {
  const i64 line = item_of(work) / listed, place = item_of(work) % listed;
  if (line >= lines) return;
  const Row row = *row_of(rows, line);
  const u64 key = place < known && place < row.top_k ? keys_of(sorted, line)[place] : 0;
  const float x = float_in(key), weight = weight_of(row, x);
  const bool is_kept = key >= row.last && (row.kind == PROPORTIONAL ? x > 0.0f : weight > 0.0f);
  if (present(top_index)) ((GLOBAL i32*)top_index.data)[at2(top_index, line, place)] = is_kept ? index_in(key) : -1;
  if (!present(top_logprobs)) return;
  float logarithm = log(share_of_total(row, weight));
  if (weight < 0x1p-64f) {  // Its share may be too small for a float.
    logarithm =
        (row.kind == PROPORTIONAL ? log(x) + log(row.scale) : -depth_of(row, x)) + log(share_of_total(row, 1.0f));
  }
  ((GLOBAL float*)top_logprobs.data)[at2(top_logprobs, line, place)] = is_kept ? logarithm : -INFINITY;
}
