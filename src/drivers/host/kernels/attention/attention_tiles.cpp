// The part of AttentionKernel that follows its schedule.
#include <atomic>
#include <utility>

#include "drivers/host/kernels/attention/attention_kernel.h"

namespace keel::host {

void AttentionKernel::run(const Frame& frame, Tile tile) const {
  if (tile.phase == 0) make_schedule(frame, tile.lane);
  const Schedule& schedule = *schedule_.in(frame);
  if (schedule.kind == Kind::alone) return run_alone(frame, tile.lane);
  if (tile.phase == 0) return;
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
  const int64_t first = stretch.present.first;
  if (first == end) return;
  KeyRun runs[kStretch];
  const std::span found(runs,
                        find_keys(frame, *queries.segment, {stretch.first_key + first, stretch.first_key + end}, runs));
  const auto list = [&](const HeadRows& rows, const std::byte** to) {
    core_.math().list(rows.row(frame, 0, 0, queries.kv_head), rows.stride(0), rows.stride(1), found, to);
  };
  list(source.keys, &stretch.keys[first]);
  list(source.values, &stretch.values[first]);
}

// For a piece that the lane did not foresee. It comes before the queries are loaded, so that both waits overlap.
void AttentionKernel::fetch_now(const Frame& frame, Lane& lane, const Piece& piece) const {
  if (lane.fetched_block == piece.block.index && lane.fetched_stretch == piece.stretch) return;
  locate(frame, piece, lane.stretches[lane.turn]);
  lane.stretches[lane.turn].lookahead().fetch_rest();
}

// `piece` has been fetched. `next` is the piece that this lane is likely to do next.
void AttentionKernel::attend(const Frame& frame, Lane& lane, const Piece& piece, const std::optional<Piece>& next,
                             const AttentionCore::Work& work, Partials results, bool extend,
                             const Lookahead& queries) const {
  Stretch& stretch = lane.stretches[lane.turn];
  lane.turn ^= 1;
  lane.fetched_block = -1;
  Upcoming upcoming{.queries = queries};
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
  } else {
    fetch_now(frame, lane, {block, block.stretches.first + lane.stretch});
    if (lane.stretch == 0) core_.load_queries(frame, block.queries, work);
  }
  const int64_t end = std::min(lane.stretch + step_stretches(block.queries.rows), stretches);
  int64_t following = -1;  // Known a step early, so that its first keys can be fetched.
  if (end == stretches && schedule.kind == Kind::stepped) {
    following = claim_block(frame);
  } else if (end == stretches && block.index + 1 < schedule.all.blocks &&
             (schedule.kind == Kind::alone || schedule.all.blocks >= kSharesPerLane * lanes_)) {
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
    // A causal block has little to do in its last stretch, so the one before that fetches where its results go.
    const bool fetches_results = lane.stretch == std::max<int64_t>(stretches - 2, 0);
    const Lookahead queries = AttentionCore::packs(block.queries.rows)
                                  ? core_.changeover(frame, fetches_results ? &block.queries : nullptr,
                                                     last && next ? &next->block.queries : nullptr, work)
                                  : Lookahead();
    attend(frame, lane, piece, next, work, work.totals, lane.stretch > 0, queries);
  }
  if (end < stretches) return;
  deliver(frame, block.queries, work);
  lane.block = schedule.kind == Kind::stepped ? following : -1;
  lane.stretch = 0;
}

void AttentionKernel::run_alone(const Frame& frame, int32_t lane) const {
  for (int64_t block = 0; block < schedule_.in(frame)->all.blocks; ++block) {
    lane_states_.in(frame, lane)->block = block;
    take_step(frame, lane);
  }
}

void AttentionKernel::run_pieces(const Frame& frame, Tile tile) const {
  const Schedule& schedule = *schedule_.in(frame);
  Lane& lane = *lane_states_.in(frame, tile.lane);
  const AttentionCore::Work work = work_of(frame, tile.lane);
  const int64_t first = tile.index * schedule.tile_pieces;
  const int64_t end = std::min(first + schedule.tile_pieces, schedule.all.pieces);
  std::optional<Piece> next = piece_at(frame, first);
  for (int64_t index = first, unreported = 1; next && index < end; ++index, ++unreported) {
    const Piece piece = *std::exchange(next, std::nullopt);
    if (!heads_adjoin_ && piece.stretch + 1 < piece.block.stretches.end) {
      next = {piece.block, piece.stretch + 1};
    } else if (index + 1 < schedule.all.pieces) {
      next = piece_at(frame, index + 1);
    }
    if (piece.stretch >= piece.block.stretches.first && piece.stretch < piece.block.stretches.end) {
      fetch_now(frame, lane, piece);
      if (std::exchange(lane.block, piece.block.index) != piece.block.index) {
        core_.load_queries(frame, piece.block.queries, work);
      }
      const Partials results = spread_partials(frame, piece.block, piece.stretch);
      attend(frame, lane, piece, next, work, results, false, {});
    }
    const bool goes_on = next && index + 1 < end && next->block.index == piece.block.index;
    if (!goes_on && merges_at_once(schedule)) report_pieces(frame, piece.block, std::exchange(unreported, 0), work);
  }
}

void AttentionKernel::report_pieces(const Frame& frame, const Block& block, int64_t count,
                                    const AttentionCore::Work& work) const {
  const int64_t before =
      std::atomic_ref(pieces_ended_.in(frame)[block.index]).fetch_add(count, std::memory_order_acq_rel);
  if (before + count == cut_with(frame, &Counts::blocks, block.index).stretches.count())
    merge_block(frame, block, work);
}

void AttentionKernel::merge_block(const Frame& frame, const Block& block, const AttentionCore::Work& work) const {
  core_.clear(work.totals, block.queries.rows);
  for (int64_t stretch = block.stretches.first; stretch < block.stretches.end; ++stretch) {
    core_.merge(work.totals, spread_partials(frame, block, stretch), block.queries.rows);
  }
  deliver(frame, block.queries, work);
}

void AttentionKernel::run_merge(const Frame& frame, Tile tile) const {
  const Schedule& schedule = *schedule_.in(frame);
  const AttentionCore::Work work = work_of(frame, tile.lane);
  const int64_t count = blocks_per_merge(schedule);
  for (int64_t index = tile.index * count; index < std::min((tile.index + 1) * count, schedule.all.blocks); ++index) {
    merge_block(frame, block_at(frame, index), work);
  }
}

}  // namespace keel::host
