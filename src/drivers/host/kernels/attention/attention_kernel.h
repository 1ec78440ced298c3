// What the attention operators share: cutting their work into tiles. Each says only which keys its queries have.
//
// Phase 0 lists the segments, and cuts each into blocks of queries. One of four schedules follows:
//  - alone: as in decoding a short context, the work is less than the cost of sharing it. Phase 0 does it all.
//  - whole: every block is quick, and is a tile.
//  - spread: as in decoding, blocks are too few for the threads, or would each read scattered rows. Phase 1 shares out
//    their stretches, and whoever ends a block's last merges the results. Phase 2 does that if there are very many.
//  - stepped: a block takes several tiles, and stays with one lane so that it stays in one cache. A tile of phase 1
//    takes its lane's block a step on, or starts the next block. Later phases finish those that are left part done.
#pragma once

#include <optional>

#include "drivers/host/kernels/attention/attention_core.h"

namespace keel::host {

class AttentionKernel : public Kernel {
 public:
  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override;
  void run(const Frame& frame, Tile tile) const override;

 protected:
  // What no run exceeds.
  struct Bounds {
    int64_t segments;
    int64_t tokens;  // In one segment.
    int64_t keys;    // Likewise.
  };

  // `ports` names each source's keys and values.
  AttentionKernel(const Node& node, std::initializer_list<std::pair<const char*, const char*>> ports, Bounds bounds);

  // Checks the lengths, and calls add() for segments that cover every query.
  virtual void list_segments(const Frame& frame) const = 0;
  // Cuts some of a segment's keys, at least one and at most a stretch, into `runs`. Gives how many it made.
  virtual int64_t find_keys(const Frame& frame, const Segment& segment, KeyRange keys, KeyRun* runs) const = 0;
  // Takes a block's results, which are in `work.totals`.
  virtual void deliver(const Frame& frame, const QueryBlock& block, const AttentionCore::Work& work) const {
    core_.finish(frame, block, work);
  }

  // An entry of `lengths`, which fails the command unless it is 0 to `most`. `of` says what that is a count of.
  static int64_t checked_length(const Frame& frame, const Matrix& lengths, const char* port, int64_t index,
                                int64_t most, const char* of);
  void add(const Frame& frame, const Segment& segment) const;
  // Known once phase 0 has ended.
  [[nodiscard]] int64_t phases(const Frame& frame) const;
  [[nodiscard]] const AttentionCore& core() const { return core_; }

 private:
  static constexpr int64_t kSharesPerLane = 4;  // Work in this many parts for each lane ends evenly enough.

  enum class Kind : uint8_t { alone, whole, spread, stepped };

  // Sums over segments.
  struct Counts {
    int64_t blocks;
    int64_t pieces;    // A piece is one stretch of one block.
    int64_t partials;  // One for each row of each piece.
  };

  struct Cut {
    Segment segment;
    Counts before;
    int64_t block_rows;
    int64_t head_blocks;
    KeyRange stretches;
  };

  struct Schedule {
    Kind kind;
    int64_t segments;
    Counts all;
    int64_t steps;
    int64_t most_steps;     // Of any block.
    int64_t most_partials;  // Likewise.
    int64_t tile_pieces;
    int64_t multiplies;  // Counted only while they are few.
  };

  struct Block {
    QueryBlock queries;
    int64_t index;
    KeyRange seen;
    KeyRange stretches;
  };

  struct Piece {
    Block block;
    int64_t stretch;
  };

  struct Lane {
    int64_t block;  // The one that it has claimed and not finished, or -1.
    int64_t stretch;
    int64_t fetched_block;  // The piece that `stretches[turn]` has, if any, and which memory has been asked for.
    int64_t fetched_stretch;
    int64_t turn;
    std::array<Stretch, 2> stretches;
  };

  void make_schedule(const Frame& frame, int32_t own_lane) const;
  [[nodiscard]] const Cut& cut_with(const Frame& frame, int64_t Counts::* count, int64_t index) const;
  [[nodiscard]] Block block_of(const Cut& cut, int64_t index) const;
  [[nodiscard]] Block block_at(const Frame& frame, int64_t index) const;
  [[nodiscard]] Piece piece_at(const Frame& frame, int64_t index) const;
  [[nodiscard]] int64_t step_stretches(int64_t rows) const;
  [[nodiscard]] int64_t steps_of(const Block& block) const;
  [[nodiscard]] static bool merges_at_once(const Schedule& schedule);
  [[nodiscard]] int64_t blocks_per_merge(const Schedule& schedule) const;
  [[nodiscard]] Partials spread_partials(const Frame& frame, const Block& block, int64_t stretch) const;
  [[nodiscard]] AttentionCore::Work work_of(const Frame& frame, int32_t lane) const;

  void locate(const Frame& frame, const Piece& piece, Stretch& stretch) const;
  void fetch_now(const Frame& frame, Lane& lane, const Piece& piece) const;
  void attend(const Frame& frame, Lane& lane, const Piece& piece, const std::optional<Piece>& next,
              const AttentionCore::Work& work, Partials results, bool extend, const Lookahead& queries) const;
  [[nodiscard]] int64_t claim_block(const Frame& frame) const;
  void take_step(const Frame& frame, int32_t lane) const;
  void run_alone(const Frame& frame, int32_t lane) const;
  void run_pieces(const Frame& frame, Tile tile) const;
  void report_pieces(const Frame& frame, const Block& block, int64_t count, const AttentionCore::Work& work) const;
  void merge_block(const Frame& frame, const Block& block, const AttentionCore::Work& work) const;
  void run_merge(const Frame& frame, Tile tile) const;

  std::vector<KeySource> sources_;
  AttentionCore core_;
  int32_t lanes_;
  int64_t kv_heads_;
  bool empty_;
  bool heads_adjoin_;  // A key's heads are nearer each other than a head's keys are.
  int64_t block_rows_ = 0;
  int64_t spread_room_ = 0;  // In partials.
  Scratch<Schedule> schedule_;
  Scratch<int64_t> blocks_started_;
  Scratch<int64_t> pieces_ended_;  // For each block that is merged at once.
  Scratch<Cut> cuts_;
  Scratch<Lane> lane_states_;
  Scratch<float> work_;
  Scratch<float> spread_partials_;
};

}  // namespace keel::host
