#include "drivers/host/kernels/attention/attention_kernel.h"

#include "base/error.h"

namespace keel::host {
namespace {

constexpr int64_t kTileMultiplies = 4'000'000;
constexpr int64_t kAloneMultiplies = 80'000;
constexpr int64_t kReadingRows = 6;  // Reading a stretch takes about as long as this many rows' arithmetic.
constexpr int64_t kRowKeys = 8;      // Loading a query and writing its result take about as long as this many keys.
constexpr int64_t kLeastBlockRows = 8 * kPackedRows;  // Enough to repay packing well.
constexpr int64_t kMostSpreadFloats = 4 << 20;
constexpr int64_t kPartialsPerMerge = 1024;

KeyRange stretches_of(KeyRange keys) { return {keys.first / kStretch, divide_up(keys.end, kStretch)}; }

std::vector<KeySource> sources_of(const Node& node, std::initializer_list<std::pair<const char*, const char*>> ports) {
  std::vector<KeySource> sources;
  for (const auto& [keys, values] : ports) sources.push_back({{node.simd(), node[keys]}, {node.simd(), node[values]}});
  return sources;
}

}  // namespace

AttentionKernel::AttentionKernel(const Node& node, std::initializer_list<std::pair<const char*, const char*>> ports,
                                 Bounds bounds)
    : sources_(sources_of(node, ports)),
      core_(node, node[ports.begin()->first], node[ports.begin()->second], sources_),
      lanes_(node.lanes()),
      kv_heads_(node[ports.begin()->first].size(-2)),
      heads_adjoin_(kv_heads_ > 1 && std::abs(sources_[0].keys.stride(2)) < std::abs(sources_[0].keys.stride(1))) {
  const int64_t rows = node.matrix("q", -1).rows();
  empty_ = rows == 0;
  if (empty_) return;
  const int64_t quick = std::max(kTileMultiplies / core_.multiplies_per_row(), kLeastBlockRows / 2);
  const int64_t even = std::max(rows / (kSharesPerLane * lanes_), kLeastBlockRows);
  block_rows_ = std::min({quick, even, AttentionCore::kMostRows}) / kPackedRows * kPackedRows;
  block_rows_ = std::min(block_rows_, bounds.tokens * core_.group());

  const bool few_queries = rows <= kLeastBlockRows * kv_heads_ * std::max(bounds.segments, kSharesPerLane * lanes_);
  if ((lanes_ > 1 || heads_adjoin_) && bounds.keys > kStretch && few_queries) {
    // Padding, or a second source, may double the rows.
    spread_room_ = std::min(checked_product({2, rows, divide_up(bounds.keys, kStretch)}),
                            kMostSpreadFloats / core_.partial_floats());
  }
  schedule_ = reserve<Schedule>(1);
  blocks_started_ = reserve<int64_t>(1);
  pieces_ended_ = reserve<int64_t>(std::min(spread_room_, kPartialsPerMerge));
  cuts_ = reserve<Cut>(bounds.segments);
  lane_states_ = reserve<Lane>(1, lanes_);
  work_ = reserve<float>(core_.work_floats(block_rows_), lanes_);
  spread_partials_ = reserve<float>(spread_room_ * core_.partial_floats());
}

int64_t AttentionKernel::phases(const Frame& frame) const {
  if (empty_) return 0;
  const Schedule& schedule = *schedule_.in(frame);
  if (schedule.kind == Kind::stepped) return 2 + schedule.most_steps;
  if (schedule.kind == Kind::alone) return 1;
  return schedule.kind == Kind::spread && !merges_at_once(schedule) ? 3 : 2;
}

int64_t AttentionKernel::tiles(const Frame& frame, int64_t phase) const {
  if (empty_) return kNoMorePhases;
  if (phase == 0) return 1;
  if (phase >= phases(frame)) return kNoMorePhases;
  const Schedule& schedule = *schedule_.in(frame);
  if (schedule.kind != Kind::spread) return phase == 1 ? schedule.steps : lanes_;
  return phase == 1 ? divide_up(schedule.all.pieces, schedule.tile_pieces)
                    : divide_up(schedule.all.blocks, blocks_per_merge(schedule));
}

int64_t AttentionKernel::checked_length(const Frame& frame, const Matrix& lengths, const char* port, int64_t index,
                                        int64_t most, const char* of) {
  const int64_t length = lengths.integer(frame, index);
  if (length < 0 || length > most) {
    fail(KEEL_OUT_OF_RANGE, "'{}': expected 0 to the {} {}, got {} at [{}]", port, most, of, length, index);
  }
  return length;
}

void AttentionKernel::make_schedule(const Frame& frame, int32_t own_lane) const {
  Schedule& schedule = *schedule_.in(frame) = {};
  list_segments(frame);
  const auto reset = [&](int32_t index) {
    Lane& lane = *lane_states_.in(frame, index);
    lane.block = lane.fetched_block = -1;
    lane.stretch = lane.turn = 0;
  };
  if (schedule.multiplies <= kAloneMultiplies && schedule.most_steps <= 1) {
    schedule.kind = Kind::alone;
    return reset(own_lane);
  }
  *blocks_started_.in(frame) = 0;
  for (int32_t index = 0; index < lanes_; ++index) reset(index);
  const int64_t shares = kSharesPerLane * lanes_;
  const bool uneven = lanes_ > 1 && schedule.most_partials > schedule.all.partials / shares;
  // Memory limits a few queries, and going by stretch reads it in order.
  const bool scattered =
      heads_adjoin_ && !AttentionCore::packs(schedule.all.partials / std::max<int64_t>(schedule.all.pieces, 1));
  const bool spreads =
      (uneven || scattered) && schedule.all.pieces > schedule.all.blocks && schedule.all.partials <= spread_room_;
  schedule.kind = spreads ? Kind::spread : (schedule.most_steps > 1 ? Kind::stepped : Kind::whole);
  schedule.tile_pieces = std::clamp<int64_t>(schedule.all.pieces / shares, 1, step_stretches(block_rows_));
  if (spreads && merges_at_once(schedule)) std::fill_n(pieces_ended_.in(frame), schedule.all.blocks, 0);
}

void AttentionKernel::add(const Frame& frame, const Segment& segment) const {
  const int64_t rows = segment.tokens * core_.group();
  if (rows == 0) return;
  Schedule& schedule = *schedule_.in(frame);
  Cut& cut = cuts_.in(frame)[schedule.segments++] = {segment, schedule.all};
  cut.block_rows = AttentionCore::padded(divide_up(rows, divide_up(rows, block_rows_)));
  cut.head_blocks = divide_up(rows, cut.block_rows);
  const KeyRange seen = core_.visible({&cut.segment, 0, 0, rows});
  cut.stretches = stretches_of(seen);
  cut.stretches.end = std::max(cut.stretches.end, cut.stretches.first + 1);  // Each block has a last piece.
  for (int64_t index = 0; index < cut.head_blocks; ++index) {
    const int64_t steps = steps_of(block_of(cut, cut.before.blocks + index));
    schedule.steps += steps * kv_heads_;
    schedule.most_steps = std::max(schedule.most_steps, steps);
  }

  // Counts that are too large to spread, or to do alone, need only stay so.
  const auto grow = [](int64_t& count, int64_t more) { count += std::min(more, kMostSpreadFloats); };
  const int64_t blocks = cut.head_blocks * kv_heads_;
  schedule.all.blocks += blocks;
  grow(schedule.multiplies, checked_product({kv_heads_, rows + kReadingRows, seen.count() + kRowKeys,
                                             core_.multiplies_per_row() / kStretch}));
  grow(schedule.all.pieces, checked_product({blocks, cut.stretches.count()}));
  grow(schedule.all.partials, checked_product({blocks, cut.stretches.count(), cut.block_rows}));
  schedule.most_partials = std::max(schedule.most_partials, cut.stretches.count() * cut.block_rows);
}

// The last cut with at most `index` of something before it.
const AttentionKernel::Cut& AttentionKernel::cut_with(const Frame& frame, int64_t Counts::* count,
                                                      int64_t index) const {
  const std::span<const Cut> cuts(cuts_.in(frame), schedule_.in(frame)->segments);
  return *(std::ranges::upper_bound(cuts, index, {}, [&](const Cut& cut) { return cut.before.*count; }) - 1);
}

// A head's blocks are together, since they read the same keys. The last rows come first, since they may see the most.
AttentionKernel::Block AttentionKernel::block_of(const Cut& cut, int64_t index) const {
  const int64_t place = index - cut.before.blocks;
  const int64_t first_row = (cut.head_blocks - 1 - place % cut.head_blocks) * cut.block_rows;
  const QueryBlock queries{&cut.segment, place / cut.head_blocks, first_row,
                           std::min(cut.block_rows, cut.segment.tokens * core_.group() - first_row)};
  const KeyRange seen = core_.visible(queries);
  return {queries, index, seen, stretches_of(seen)};
}

AttentionKernel::Block AttentionKernel::block_at(const Frame& frame, int64_t index) const {
  return block_of(cut_with(frame, &Counts::blocks, index), index);
}

// Pieces follow the order of the keys in memory. One may be of a stretch that its block does not see.
AttentionKernel::Piece AttentionKernel::piece_at(const Frame& frame, int64_t index) const {
  const Cut& cut = cut_with(frame, &Counts::pieces, index);
  const int64_t place = index - cut.before.pieces;
  const int64_t blocks = cut.head_blocks * kv_heads_;
  const int64_t block = heads_adjoin_ ? place % blocks : place / cut.stretches.count();
  const int64_t stretch = heads_adjoin_ ? place / blocks : place % cut.stretches.count();
  return {block_of(cut, cut.before.blocks + block), cut.stretches.first + stretch};
}

int64_t AttentionKernel::step_stretches(int64_t rows) const {
  return std::max<int64_t>(kTileMultiplies / core_.multiplies_per_row() / (rows + kReadingRows), 1);
}

int64_t AttentionKernel::steps_of(const Block& block) const {
  return std::max<int64_t>(divide_up(block.stretches.count(), step_stretches(block.queries.rows)), 1);
}

bool AttentionKernel::merges_at_once(const Schedule& schedule) { return schedule.all.partials <= kPartialsPerMerge; }

int64_t AttentionKernel::blocks_per_merge(const Schedule& schedule) const {
  return std::max<int64_t>(kPartialsPerMerge / schedule.most_partials, 1);
}

Partials AttentionKernel::spread_partials(const Frame& frame, const Block& block, int64_t stretch) const {
  const Cut& cut = cut_with(frame, &Counts::blocks, block.index);
  const int64_t piece = (block.index - cut.before.blocks) * cut.stretches.count() + stretch - cut.stretches.first;
  return core_.partials_at(spread_partials_.in(frame)).from(cut.before.partials + piece * cut.block_rows);
}

}  // namespace keel::host
