#include "drivers/host/kernels/attention/attention_kernel.h"

#include <atomic>
#include <utility>

#include "base/error.h"

namespace keel::host {
namespace {

constexpr int64_t kTileMultiplies = 4'000'000;
constexpr int64_t kReadingRows = 6;  // Reading a stretch takes about as long as this many rows' arithmetic.
constexpr int64_t kLeastBlockRows = 8 * kPackedRows;  // Enough to repay packing well.
constexpr int64_t kSharesPerLane = 4;                 // Work in this many parts for each lane ends evenly enough.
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
  cuts_ = reserve<Cut>(bounds.segments);
  lane_states_ = reserve<Lane>(1, lanes_);
  work_ = reserve<float>(core_.work_floats(block_rows_), lanes_);
  spread_partials_ = reserve<float>(spread_room_ * core_.partial_floats());
}

int64_t AttentionKernel::phases(const Frame& frame) const {
  if (empty_) return 0;
  const Schedule& schedule = *schedule_.in(frame);
  if (schedule.kind == Kind::stepped) return 2 + schedule.most_steps;
  return schedule.kind == Kind::spread ? 3 : 2;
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

void AttentionKernel::run(const Frame& frame, Tile tile) const {
  if (tile.phase == 0) return make_schedule(frame);
  const Schedule& schedule = *schedule_.in(frame);
  if (schedule.kind == Kind::spread) return tile.phase == 1 ? run_pieces(frame, tile) : run_merge(frame, tile);
  if (tile.phase > 1) return take_step(frame, tile.index);
  int64_t& block = lane_states_.in(frame, tile.lane)->block;
  if (block < 0) block = schedule.kind == Kind::whole ? tile.index : claim_block(frame);
  take_step(frame, tile.lane);
}

int64_t AttentionKernel::claim_block(const Frame& frame) const {
  const int64_t block = std::atomic_ref(*blocks_started_.in(frame)).fetch_add(1, std::memory_order_relaxed);
  return block < schedule_.in(frame)->all.blocks ? block : -1;
}

int64_t AttentionKernel::checked_length(const Frame& frame, const Matrix& lengths, const char* port, int64_t index,
                                        int64_t most, const char* of) {
  const int64_t length = lengths.integer(frame, index);
  if (length < 0 || length > most) {
    fail(KEEL_OUT_OF_RANGE, "'{}': expected 0 to the {} {}, got {} at [{}]", port, most, of, length, index);
  }
  return length;
}

void AttentionKernel::make_schedule(const Frame& frame) const {
  Schedule& schedule = *schedule_.in(frame) = {};
  list_segments(frame);
  *blocks_started_.in(frame) = 0;
  for (int32_t index = 0; index < lanes_; ++index) {
    Lane& lane = *lane_states_.in(frame, index);
    lane.block = lane.fetched_block = -1;
    lane.stretch = lane.turn = 0;
  }
  const int64_t shares = kSharesPerLane * lanes_;
  const bool uneven = schedule.most_partials > schedule.all.partials / shares;
  const bool spreads = ((uneven && lanes_ > 1) || heads_adjoin_) && schedule.all.pieces > schedule.all.blocks &&
                       schedule.all.partials <= spread_room_;
  schedule.kind = spreads ? Kind::spread : (schedule.most_steps > 1 ? Kind::stepped : Kind::whole);
  schedule.tile_pieces = std::clamp<int64_t>(schedule.all.pieces / (2 * shares), 1, step_stretches(block_rows_));
}

void AttentionKernel::add(const Frame& frame, const Segment& segment) const {
  const int64_t rows = segment.tokens * core_.group();
  if (rows == 0) return;
  Schedule& schedule = *schedule_.in(frame);
  Cut& cut = cuts_.in(frame)[schedule.segments++] = {segment, schedule.all};
  cut.block_rows = AttentionCore::padded(divide_up(rows, divide_up(rows, block_rows_)));
  cut.head_blocks = divide_up(rows, cut.block_rows);
  cut.stretches = stretches_of(core_.visible({&cut.segment, 0, 0, rows}));
  for (int64_t index = 0; index < cut.head_blocks; ++index) {
    const int64_t steps = steps_of(block_of(cut, cut.before.blocks + index));
    schedule.steps += steps * kv_heads_;
    schedule.most_steps = std::max(schedule.most_steps, steps);
  }

  // Counts that are too large to spread need only stay so.
  const auto grow = [](int64_t& count, int64_t more) { count += std::min(more, kMostSpreadFloats); };
  const int64_t blocks = cut.head_blocks * kv_heads_;
  schedule.all.blocks += blocks;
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

int64_t AttentionKernel::blocks_per_merge(const Schedule& schedule) const {
  return std::max<int64_t>(kPartialsPerMerge / schedule.most_partials, 1);
}

Partials AttentionKernel::spread_partials(const Frame& frame, const Block& block, int64_t stretch) const {
  const Cut& cut = cut_with(frame, &Counts::blocks, block.index);
  const int64_t piece = (block.index - cut.before.blocks) * cut.stretches.count() + stretch - cut.stretches.first;
  return core_.partials_at(spread_partials_.in(frame)).from(cut.before.partials + piece * cut.block_rows);
}

AttentionCore::Work AttentionKernel::work_of(const Frame& frame, int32_t lane) const {
  return core_.work_in(work_.in(frame, lane), block_rows_);
}

void AttentionKernel::locate(const Frame& frame, const Piece& piece, Stretch& stretch) const {
  const QueryBlock& queries = piece.block.queries;
  const KeySource& source = sources_[queries.segment->source];
  stretch.source = &source;
  stretch.first_key = piece.stretch * kStretch;
  const int64_t end = std::clamp<int64_t>(piece.block.seen.end - stretch.first_key, 0, kStretch);
  stretch.present = {std::clamp<int64_t>(piece.block.seen.first - stretch.first_key, 0, end), end};
  for (int64_t first = stretch.present.first, count = 0; first < end; first += count) {
    const KeyRun run = find_keys(frame, *queries.segment, stretch.first_key + first);
    count = std::min(run.count, end - first);
    const auto list = [&](const HeadRows& rows, const std::byte** to) {
      core_.math().list(rows.row(frame, run.outer, run.position, queries.kv_head), rows.stride(1), count, to);
    };
    list(source.keys, &stretch.keys[first]);
    list(source.values, &stretch.values[first]);
  }
}

// `next` is the piece that this lane is likely to do next.
void AttentionKernel::attend(const Frame& frame, Lane& lane, const Piece& piece, const std::optional<Piece>& next,
                             const AttentionCore::Work& work, Partials results, bool extend, bool ends_block) const {
  Stretch& stretch = lane.stretches[lane.turn];
  if (lane.fetched_block != piece.block.index || lane.fetched_stretch != piece.stretch) {
    locate(frame, piece, stretch);
    stretch.lookahead().fetch_rest();
  }
  lane.turn ^= 1;
  lane.fetched_block = -1;
  Upcoming upcoming;
  if (ends_block)
    upcoming.queries = core_.changeover(frame, piece.block.queries, next.value_or(piece).block.queries, work);
  if (next) {
    locate(frame, *next, lane.stretches[lane.turn]);
    upcoming.keys = lane.stretches[lane.turn].lookahead();
    lane.fetched_block = next->block.index;
    lane.fetched_stretch = next->stretch;
  }
  core_.attend(piece.block.queries.rows, stretch, upcoming, work, results, extend);
}

void AttentionKernel::take_step(const Frame& frame, int32_t lane_index) const {
  const Schedule& schedule = *schedule_.in(frame);
  Lane& lane = *lane_states_.in(frame, lane_index);
  if (lane.block < 0) return;
  const Block block = block_at(frame, lane.block);
  const AttentionCore::Work work = work_of(frame, lane_index);
  const int64_t stretches = block.stretches.count();
  if (stretches == 0) {
    core_.clear(work.totals, block.queries.rows);
  } else if (lane.stretch == 0) {
    core_.load_queries(frame, block.queries, work);
  }
  const int64_t end = std::min(lane.stretch + step_stretches(block.queries.rows), stretches);
  int64_t following = -1;
  if (end == stretches && schedule.kind == Kind::stepped) {
    following = claim_block(frame);
  } else if (end == stretches && schedule.all.blocks >= kSharesPerLane * lanes_ &&
             block.index + 1 < schedule.all.blocks) {
    following = block.index + 1;  // A thread takes neighbouring tiles, so long as there are many.
  }
  for (; lane.stretch < end; ++lane.stretch) {
    const Piece piece{block, block.stretches.first + lane.stretch};
    const bool last = lane.stretch + 1 == stretches;
    std::optional<Piece> next;
    if (!last) {
      next = {block, piece.stretch + 1};
    } else if (following >= 0) {
      const Block other = block_at(frame, following);
      next = {other, other.stretches.first};
    }
    attend(frame, lane, piece, next, work, work.totals, lane.stretch > 0, last);
  }
  if (end < stretches) return;
  deliver(frame, block.queries, work);
  lane.block = schedule.kind == Kind::stepped ? following : -1;
  lane.stretch = 0;
}

void AttentionKernel::run_pieces(const Frame& frame, Tile tile) const {
  const Schedule& schedule = *schedule_.in(frame);
  Lane& lane = *lane_states_.in(frame, tile.lane);
  const AttentionCore::Work work = work_of(frame, tile.lane);
  const int64_t first = tile.index * schedule.tile_pieces;
  std::optional<Piece> next = piece_at(frame, first);
  for (int64_t index = first; index < first + schedule.tile_pieces && next; ++index) {
    const Piece piece = *std::exchange(next, std::nullopt);
    if (index + 1 < schedule.all.pieces) next = piece_at(frame, index + 1);
    if (piece.stretch < piece.block.stretches.first || piece.stretch >= piece.block.stretches.end) continue;
    if (std::exchange(lane.block, piece.block.index) != piece.block.index) {
      core_.load_queries(frame, piece.block.queries, work);
    }
    attend(frame, lane, piece, next, work, spread_partials(frame, piece.block, piece.stretch), false, false);
  }
}

void AttentionKernel::run_merge(const Frame& frame, Tile tile) const {
  const Schedule& schedule = *schedule_.in(frame);
  const AttentionCore::Work work = work_of(frame, tile.lane);
  const int64_t count = blocks_per_merge(schedule);
  for (int64_t index = tile.index * count; index < std::min((tile.index + 1) * count, schedule.all.blocks); ++index) {
    const Block block = block_at(frame, index);
    core_.clear(work.totals, block.queries.rows);
    for (int64_t stretch = block.stretches.first; stretch < block.stretches.end; ++stretch) {
      core_.merge(work.totals, spread_partials(frame, block, stretch), block.queries.rows);
    }
    deliver(frame, block.queries, work);
  }
}

}  // namespace keel::host
