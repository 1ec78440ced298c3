#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/attention_block.h"
#include "drivers/host/kernels/lengths.h"

namespace keel::host {
namespace {

// Enough rows to repay turning the keys into panels.
constexpr int64_t kBlockRows = 8 * kStripRows;
constexpr int64_t kTileMultiplies = 4'000'000;
constexpr int64_t kMostSpreadFloats = 16 << 20;
constexpr int64_t kPartialsPerMerge = 1024;

// Phase 0 checks the lengths and cuts the queries into blocks. Then one of two schedules follows:
//  - With few queries to a sequence, as in decoding, the stretches are spread over threads: phase 1 has a tile for
//    each, and phase 2 merges them.
//  - Otherwise there are blocks enough. Each phase takes every block a few stretches on, which bounds a tile's time.
class PagedAttention final : public Kernel {
 public:
  explicit PagedAttention(const Node& node)
      : attention_(node, "k_cache", "v_cache"),
        tokens_(node["q"].size(1) > 0 ? node["q"].size(0) : 0),
        kv_heads_(node["k_cache"].size(2)),
        cache_blocks_(node["k_cache"].size(0)),
        block_size_(node["k_cache"].size(1)),
        block_tokens_(std::clamp<int64_t>(kBlockRows / attention_.group(), 1, std::max<int64_t>(tokens_, 1))),
        table_(node.matrix("block_table", 1)),
        kv_lens_(node.list("kv_lens")),
        q_lens_(node.list("q_lens")) {
    if (tokens_ == 0) return;
    if (!q_lens_) block_tokens_ = 1;
    const int64_t rows = block_tokens_ * attention_.group();
    const int64_t stretches = std::max<int64_t>(divide_up(table_.columns() * block_size_, kStretch), 1);
    const int64_t total_floats = checked_product({tokens_, node["q"].size(1), attention_.partial_floats()});
    const int64_t spread_floats = checked_product({total_floats, stretches});
    may_spread_ = tokens_ <= 8 * table_.rows() && spread_floats <= kMostSpreadFloats;
    round_stretches_ = std::max<int64_t>(kTileMultiplies / attention_.multiplies_per_row() / (rows + 8), 1);

    schedule_ = reserve<Schedule>(1);
    blocks_ = reserve<Block>(std::min(tokens_, tokens_ / block_tokens_ + table_.rows()));
    work_ = reserve<float>(attention_.work_floats(rows), node.lanes());
    own_partials_ = reserve<float>(checked_product({2 * rows, attention_.partial_floats()}), node.lanes());
    shared_partials_ = reserve<float>(may_spread_ ? spread_floats : (stretches > round_stretches_ ? total_floats : 0));
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (tokens_ == 0) return kNoMorePhases;
    if (phase == 0) return 1;
    const Schedule& schedule = *schedule_.in(frame);
    const int64_t pairs = schedule.blocks * kv_heads_;
    if (!spreads(schedule)) return (phase - 1) * round_stretches_ < schedule.stretches ? pairs : kNoMorePhases;
    if (phase == 1) return pairs * schedule.stretches;
    return phase == 2 ? divide_up(pairs, pairs_per_merge(schedule)) : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return make_schedule(frame);
    if (!spreads(*schedule_.in(frame))) return run_round(frame, tile);
    tile.phase == 1 ? run_stretch(frame, tile) : run_merge(frame, tile);
  }

 private:
  struct Schedule {
    int64_t blocks;
    int64_t stretches;  // The most that any block has, and at least 1.
  };

  struct Block {
    QueryBlock queries;
    int64_t sequence;
    int64_t first_stretch;
    int64_t stretches;
  };

  [[nodiscard]] bool spreads(const Schedule& schedule) const { return may_spread_ && schedule.stretches > 1; }
  [[nodiscard]] int64_t rows_of(const Block& block) const { return block.queries.tokens * attention_.group(); }
  [[nodiscard]] int64_t pairs_per_merge(const Schedule& schedule) const {
    return std::max<int64_t>(kPartialsPerMerge / (schedule.stretches * block_tokens_ * attention_.group()), 1);
  }

  // A pair is a block and a key head. Heads are the faster index, since they are neighbours in the cache.
  [[nodiscard]] Block block_of(const Frame& frame, int64_t pair) const {
    Block block = blocks_.in(frame)[pair / kv_heads_];
    block.queries.kv_head = pair % kv_heads_;
    return block;
  }

  // A pair's partials in scratch, where each has `copies` of its rows.
  [[nodiscard]] float* shared_partials(const Frame& frame, const Block& block, int64_t copies, int64_t copy) const {
    const int64_t before = block.queries.first_token * kv_heads_ * attention_.group();
    const int64_t row = (before + block.queries.kv_head * rows_of(block)) * copies + copy * rows_of(block);
    return shared_partials_.in(frame) + row * attention_.partial_floats();
  }

  void make_schedule(const Frame& frame) const {
    Schedule schedule{0, 1};
    const auto add_sequence = [&](int64_t sequence, int64_t first_token, int64_t q_len) {
      const int64_t kv_len = kv_lens_.integer(frame, sequence);
      if (kv_len < 0 || kv_len > table_.columns() * block_size_) {
        fail(KEEL_OUT_OF_RANGE,
             "'kv_lens': expected 0 to the {} keys that 'block_table' has room for, got {} for sequence {}",
             table_.columns() * block_size_, kv_len, sequence);
      }
      for (int64_t done = 0; done < q_len; done += block_tokens_) {
        const QueryBlock queries{first_token + done, std::min(block_tokens_, q_len - done), kv_len - q_len + done,
                                 kv_len};
        const auto [first, end] = attention_.visible(queries);
        const int64_t stretches = divide_up(end, kStretch) - first / kStretch;
        blocks_.in(frame)[schedule.blocks++] = {queries, sequence, first / kStretch, stretches};
        schedule.stretches = std::max(schedule.stretches, stretches);
      }
    };
    if (q_lens_) {
      for_each_sequence(frame, q_lens_, "q_lens", tokens_, add_sequence);
    } else {
      for (int64_t sequence = 0; sequence < tokens_; ++sequence) add_sequence(sequence, sequence, 1);
    }
    *schedule_.in(frame) = schedule;
  }

  void attend(const Frame& frame, const Block& block, int64_t stretch, const BlockAttention::Work& work,
              float* partials) const {
    const int64_t first_key = (block.first_stretch + stretch) * kStretch;
    const BlockAttention::KeyRange seen = attention_.visible(block.queries);
    const int64_t end = std::min(seen.end, first_key + kStretch);
    std::array<int64_t, kStretch> rows;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as far as it is used.
    int64_t key = first_key;
    for (; key < seen.first; ++key) rows[key - first_key] = -1;
    while (key < end) {
      const int64_t entry = key / block_size_;
      const int64_t id = table_.integer(frame, block.sequence, entry);
      if (id < 0 || id >= cache_blocks_) {
        fail(KEEL_OUT_OF_RANGE, "'block_table': expected one of the cache's {} blocks, got {} at [{}, {}]",
             cache_blocks_, id, block.sequence, entry);
      }
      for (; key < std::min(end, (entry + 1) * block_size_); ++key) {
        rows[key - first_key] = ((id - entry) * block_size_ + key) * kv_heads_ + block.queries.kv_head;
      }
    }
    attention_.attend(frame, block.queries, first_key, std::span(rows).first(end - first_key), work, partials);
  }

  [[nodiscard]] BlockAttention::Work load_queries(const Frame& frame, const Block& block, int32_t lane) const {
    const BlockAttention::Work work = attention_.work_in(work_.in(frame, lane), rows_of(block));
    attention_.load_queries(frame, block.queries, work);
    return work;
  }

  void run_round(const Frame& frame, Tile tile) const {
    const Block block = block_of(frame, tile.index);
    const int64_t first = (tile.phase - 1) * round_stretches_;
    const int64_t end = std::min(first + round_stretches_, block.stretches);
    if (first > 0 && first >= end) return;

    const int64_t rows = rows_of(block);
    const int64_t size = attention_.partial_floats();
    float* const partials = own_partials_.in(frame, tile.lane);
    float* const totals =
        block.stretches > round_stretches_ ? shared_partials(frame, block, 1, 0) : partials + rows * size;
    for (int64_t row = 0; first == 0 && row < rows; ++row) attention_.clear(totals + row * size);
    const BlockAttention::Work work = load_queries(frame, block, tile.lane);
    for (int64_t stretch = first; stretch < end; ++stretch) {
      attend(frame, block, stretch, work, partials);
      for (int64_t row = 0; row < rows; ++row) attention_.merge(totals + row * size, partials + row * size);
    }
    for (int64_t row = 0; end == block.stretches && row < rows; ++row) {
      attention_.finish(frame, block.queries, row, totals + row * size);
    }
  }

  void run_stretch(const Frame& frame, Tile tile) const {
    const int64_t stretches = schedule_.in(frame)->stretches;
    const int64_t stretch = tile.index / kv_heads_ % stretches;
    const Block block = block_of(frame, tile.index / kv_heads_ / stretches * kv_heads_ + tile.index % kv_heads_);
    if (stretch >= block.stretches) return;
    attend(frame, block, stretch, load_queries(frame, block, tile.lane),
           shared_partials(frame, block, stretches, stretch));
  }

  void run_merge(const Frame& frame, Tile tile) const {
    const Schedule& schedule = *schedule_.in(frame);
    const int64_t count = pairs_per_merge(schedule);
    float* const total = own_partials_.in(frame, tile.lane);
    for (int64_t pair = tile.index * count; pair < std::min((tile.index + 1) * count, schedule.blocks * kv_heads_);
         ++pair) {
      const Block block = block_of(frame, pair);
      for (int64_t row = 0; row < rows_of(block); ++row) {
        attention_.clear(total);
        for (int64_t stretch = 0; stretch < block.stretches; ++stretch) {
          const float* const partials = shared_partials(frame, block, schedule.stretches, stretch);
          attention_.merge(total, partials + row * attention_.partial_floats());
        }
        attention_.finish(frame, block.queries, row, total);
      }
    }
  }

  BlockAttention attention_;
  int64_t tokens_;
  int64_t kv_heads_;
  int64_t cache_blocks_;
  int64_t block_size_;
  int64_t block_tokens_;
  int64_t round_stretches_ = 1;
  bool may_spread_ = false;
  Matrix table_;
  Matrix kv_lens_;
  Matrix q_lens_;
  Scratch<Schedule> schedule_;
  Scratch<Block> blocks_;
  Scratch<float> work_;
  Scratch<float> own_partials_;
  Scratch<float> shared_partials_;
};

}  // namespace

std::unique_ptr<Kernel> make_paged_attention(const Node& node) { return std::make_unique<PagedAttention>(node); }

}  // namespace keel::host
