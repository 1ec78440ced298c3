// Linear layers of bf16 weights for up to 16 rows of input, as generation has them. Their time is the time to read the
// weights, so the aim is that memory is never idle, not even between kernels.
//
// Each team streams its part of the weights through a ring in shared memory. Weights are constants, so a group fills
// its rings while the kernel before it still runs. Two groups fit in a multiprocessor, so the next kernel but one
// starts, and fills its rings, just as a kernel ends and memory would otherwise wait for the next to get its input.
// Every kernel has a group for each multiprocessor, with work or not, and never is there room for three. Otherwise one
// multiprocessor would get two groups of a kernel, and all would wait for it.
//
// A tile is 16 rows of weights: of one layer or, if GATED, 8 of the gate and the same 8 of the layer that it gates. The
// teams take turns along a tile's depth, and their sums are added in order.
#include "activations.cl"
#include "ptx_matrix.cu"
#include "ptx_streaming.cu"
#include "teams.cl"

constexpr int kTeams = LANES / TEAM;
constexpr int kStageDepth = 128;
constexpr int kStageRowChunks = kStageDepth / 8;
constexpr int kStageChunks = 16 * kStageRowChunks;

// Rounds a row of x·(gain + offset) to bf16, with zeros up to `padded`, and leaves each team's sum of x². The norm's
// division comes after the product, so nothing here waits for a sum.
DEVICE void narrow_row(Work work, Tensor x, int row, Tensor gain, float offset, int depth, int padded, u16* narrowed,
                       float* squares) {
  constexpr int kAtOnce = 4;
  const float* const floats = (const float*)x.data + at1(x, row);
  const bool in_chunks = x.dtype == F32 && x.stride[1] == 1 && is_chunk((const u8*)floats);
  float sum = 0.0f;
  for (int first = work.lane * 8; first < padded; first += kAtOnce * LANES * 8) {
    float values[kAtOnce][8];
    if (in_chunks) {
      UNROLL for (int i = 0; i < 2 * kAtOnce; ++i) {
        const int at = first + i / 2 * LANES * 8 + i % 2 * 4;
        const Chunk chunk = at < depth ? *(const Chunk*)(floats + at) : Chunk{};
        UNROLL for (int j = 0; j < 4; ++j) values[i / 2][i % 2 * 4 + j] = as_float(chunk.word[j]);
      }
    } else {
      UNROLL for (int i = 0; i < kAtOnce; ++i) {
        const int at = first + i * LANES * 8;
        load8(x, at2(x, row, at), x.stride[1], depth - at, values[i]);
      }
    }
    UNROLL for (int i = 0; i < kAtOnce; ++i) {
      const int at = first + i * LANES * 8;
      if (at >= padded) break;
      float* const value = values[i];
      if (present(gain) && at < depth) {
        float gains[8];
        load8(gain, at1(gain, at), gain.stride[0], 8, gains);
        UNROLL for (int j = 0; j < 8; ++j) {
          sum = fma(value[j], value[j], sum);
          value[j] *= gains[j] + offset;
        }
      }
      Chunk chunk;
      UNROLL for (int j = 0; j < 4; ++j) chunk.word[j] = pack_bf16(value[2 * j], value[2 * j + 1]);
      *(Chunk*)(narrowed + at) = chunk;
    }
  }
  if (!present(gain)) return;
  sum = team_sum(work, sum);
  if (work.lane % TEAM == 0) squares[work.lane / TEAM] = sum;
}

// For inputs that do not fit beside the rings.
DEVICE void narrow_rows(Work work, Tensor x, Tensor gain, float offset, int depth, Tensor narrowed, Tensor squares) {
  const int row = work.group;
  narrow_row(work, x, row, gain, offset, depth, narrowed.stride[0], (u16*)narrowed.data + at1(narrowed, row),
             (float*)squares.data + row * kTeams);
}

struct Layer {
  Tensor weight, bias, residual, y;
  int outputs;
};

// Which layer a tile belongs to, and its first output there.
struct Tile {
  int layer;
  int output;
};

template <bool GATED>
DEVICE Tile find_tile(const Layer* layers, int index) {
  if (GATED) return {0, 8 * index};
  Tile tile = {0, 16 * index};
  UNROLL for (int layer = 0; layer < 2; ++layer) {
    if (tile.layer != layer || !present(layers[layer + 1].weight) || tile.output < layers[layer].outputs) continue;
    tile = {layer + 1, tile.output - (layers[layer].outputs + 15) / 16 * 16};
  }
  return tile;
}

// Indexing by a variable would move the array out of registers.
DEVICE Layer layer_at(const Layer* layers, int index) {
  if (index == 2 && present(layers[2].weight)) return layers[2];
  return index == 1 && present(layers[1].weight) ? layers[1] : layers[0];
}

// A team's walk over the stages of its group's tiles.
template <bool GATED>
struct WeightWalk {
  __device__ __forceinline__ void enter(const Layer* layers) {
    const Tile found = find_tile<GATED>(layers, tile);
    UNROLL for (int half = 0; half < 2; ++half) {
      const Layer layer = layer_at(layers, GATED ? half : found.layer);
      const int first = min(found.output + (GATED ? 0 : 8 * half), layer.outputs - 1);
      pitch[half] = 2 * layer.weight.stride[0];
      rows[half] = layer.weight.data + first * pitch[half];
      last[half] = layer.outputs - 1 - first;
    }
  }
  // Rows past a layer's last repeat it.
  __device__ __forceinline__ const u8* row(int half, int index) const {
    return rows[half] + min(index, last[half]) * pitch[half];
  }
  __device__ __forceinline__ void advance(const Layer* layers, int depth) {
    start += kTeams * kStageDepth;
    if (start / (kTeams * kStageDepth) * (kTeams * kStageDepth) < depth) return;
    start %= kTeams * kStageDepth;
    if (++tile < end) enter(layers);
  }

  int tile, end;
  int start;  // Along the depth.
  const u8* rows[2];
  i64 pitch[2];
  int last[2];
};

// Neighbouring rows take opposite halves of the banks.
DEVICE int ring_place(int row, int chunk) { return row * kStageRowChunks + (chunk ^ row % 2 * 4); }

template <bool GATED>
DEVICE void fetch_stage(WeightWalk<GATED>& walk, const Layer* layers, int depth, int lane, Chunk* stage) {
  if (walk.tile < walk.end) {
    const int chunk = lane % kStageRowChunks;
    const bool past = walk.start + 8 * chunk >= depth;
    const int bytes = past ? 0 : 2 * (walk.start + 8 * chunk);
    UNROLL for (int i = 0; i < 8; ++i) {
      const int row = 2 * i + lane / kStageRowChunks;
      stream_async(stage + ring_place(row, chunk), walk.row(i / 4, row % 8) + bytes, past);
    }
    walk.advance(layers, depth);
  }
  commit_copies();
}

// A lane gives the tensor cores 8 neighbouring elements, of weights and of input alike. They are not the ones that the
// instruction numbers so, but a sum does not care.
template <int OCTETS>
DEVICE void multiply_stage(const Chunk* stage, const u16* input, int pitch, int rows, int lane, float sums[OCTETS][4]) {
  UNROLL for (int step = 0; step < kStageRowChunks / 4; ++step) {
    const int chunk = 4 * step + lane % 4;
    const Chunk upper = stage[ring_place(lane / 4, chunk)];
    const Chunk lower = stage[ring_place(lane / 4 + 8, chunk)];
    UNROLL for (int octet = 0; octet < OCTETS; ++octet) {
      const int row = 8 * octet + lane / 4;
      const Chunk x = row < rows ? *(const Chunk*)(input + row * pitch + 8 * chunk) : Chunk{};
      UNROLL for (int i = 0; i < 4; i += 2) {
        const u32 a[4] = {upper.word[i], lower.word[i], upper.word[i + 1], lower.word[i + 1]};
        mma_bf16(sums[octet], a, x.word + i);
      }
    }
  }
}

DEVICE float sum_over_teams(const float* parts, int step) {
  float sum = parts[0];
  UNROLL for (int team = 1; team < kTeams; ++team) sum += parts[team * step];
  return sum;
}

// With `narrowed` and `squares`, narrow_rows() has run. Otherwise each group does that for itself.
template <int OCTETS, int STAGES, bool GATED>
DEVICE void few_rows(Work work, Tensor x, Tensor gain, float offset, float epsilon, Tensor narrowed, Tensor squares,
                     int rows, int depth, int pitch, int tiles, int groups, int kind, float beta, Tensor w0, Tensor b0,
                     Tensor r0, Tensor y0, int n0, Tensor w1, Tensor b1, Tensor r1, Tensor y1, int n1, Tensor w2,
                     Tensor b2, Tensor r2, Tensor y2, int n2) {
  const Layer layers[3] = {{w0, b0, r0, y0, n0}, {w1, b1, r1, y1, n1}, {w2, b2, r2, y2, n2}};
  const int team = work.lane / TEAM, lane = work.lane % TEAM;
  Chunk* const ring = (Chunk*)work.shared + team * STAGES * kStageChunks;
  float* const parts = (float*)((Chunk*)work.shared + kTeams * STAGES * kStageChunks);  // [2][team][row][16]
  float* const own_squares = parts + 2 * kTeams * rows * 16;
  u16* const own_input = (u16*)(own_squares + rows * kTeams);

  const int each = tiles / groups, with_more = tiles % groups, group = work.group;
  const int first_tile = group * each + min(group, with_more);
  WeightWalk<GATED> walk = {first_tile, first_tile + each + (group < with_more), team * kStageDepth};
  if (walk.tile == walk.end) return await_earlier();
  walk.enter(layers);
  for (int stage = 0; stage < STAGES; ++stage) fetch_stage(walk, layers, depth, lane, ring + stage * kStageChunks);
  if (present(gain)) {
    for (int at = work.lane * 16; at < depth; at += LANES * 16)
      prefetch_l2(gain.data + at1(gain, at) * size_of(gain.dtype));
  }
  await_earlier();

  const u16* const input = present(narrowed) ? (const u16*)narrowed.data : own_input;
  const float* const all_squares = present(narrowed) ? (const float*)squares.data : own_squares;
  // Each lane finishes one output of one row.
  const int row = work.lane / 16, column = work.lane % 16;
  int slot = 0;
  for (int index = first_tile; index < walk.end; ++index) {
    const Tile tile = find_tile<GATED>(layers, index);
    const Layer layer = layer_at(layers, tile.layer);
    const int output = tile.output + column;
    const bool finishes = row < rows && output < layer.outputs && (!GATED || column < 8);
    const float bias = finishes ? load_or(layer.bias, at1(layer.bias, output), 0.0f) : 0.0f;
    const Tensor other = GATED ? b1 : layer.residual;
    const float added = finishes ? load_or(other, GATED ? at1(other, output) : at2(other, row, output), 0.0f) : 0.0f;

    if (index == first_tile && !present(narrowed)) {
      for (int i = 0; i < rows; ++i) {
        narrow_row(work, x, i, gain, offset, depth, pitch, own_input + i * pitch, own_squares + i * kTeams);
      }
      sync();
    }

    float sums[OCTETS][4] = {};
    for (int round = 0; round < depth; round += kTeams * kStageDepth) {
      Chunk* const stage = ring + slot * kStageChunks;
      slot = slot + 1 == STAGES ? 0 : slot + 1;
      await_copies<STAGES - 1>();
      __syncwarp();
      const int start = round + team * kStageDepth;
      if (start < depth) multiply_stage<OCTETS>(stage, input + start, pitch, rows, lane, sums);
      __syncwarp();
      fetch_stage(walk, layers, depth, lane, stage);
    }

    float* const tile_parts = parts + index % 2 * kTeams * rows * 16;
    UNROLL for (int i = 0; i < 4 * OCTETS; ++i) {
      const int its_row = i / 4 * 8 + lane % 4 * 2 + i % 2;
      if (its_row < rows) tile_parts[(team * rows + its_row) * 16 + i % 4 / 2 * 8 + lane / 4] = sums[i / 4][i % 4];
    }
    sync();
    if (!finishes) continue;
    const float scale = present(gain) ? rsqrt(sum_over_teams(all_squares + row * kTeams, 1) / depth + epsilon) : 1.0f;
    float value = fma(sum_over_teams(tile_parts + work.lane, rows * 16), scale, bias);
    if (GATED) {
      value = activate(kind, value, beta) * fma(sum_over_teams(tile_parts + work.lane + 8, rows * 16), scale, added);
    } else {
      value += added;
    }
    store(layer.y, at2(layer.y, row, output), value);
  }
}
