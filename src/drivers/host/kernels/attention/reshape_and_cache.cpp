#include "base/error.h"
#include "drivers/host/caches.h"
#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/channel_codes.h"
#include "drivers/host/kernels/indexing/listed_copies.h"

namespace keel::host {
namespace {

class ReshapeAndCache final : public Kernel {
 public:
  explicit ReshapeAndCache(const Node& node)
      : quantized_(quantized_of(node.simd())),
        indexing_(indexing_of(node.simd())),
        reach_(reach_for(node, dense_bytes(node["k"].layout.type) * (node["v"] ? 2 : 1))),
        slots_(node.list("slots")),
        keys_(node, "k"),
        values_(node, "v"),
        tile_tokens_(balanced_step(slots_.rows(), Grid::kCheap / (keys_.columns() + values_.columns() + 32))) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? divide_up(slots_.rows(), tile_tokens_) : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (slots_.rows() <= kFewTokens) {
      fetch_places(frame, tile, keys_);
      if (values_.fresh) fetch_places(frame, tile, values_);
    }
    store(frame, tile, keys_);
    if (values_.fresh) store(frame, tile, values_);
  }

 private:
  static constexpr int64_t kFewTokens = 64;

  struct Side {
    Side(const Node& node, const std::string& letter)
        : fresh(node.matrix(letter, 1)),
          cache(node.matrix(letter + "_cache", 2)),
          cached_heads(node.matrix(letter + "_cache", 3)),
          codes(node, letter, node[letter]) {}
    [[nodiscard]] int64_t columns() const { return fresh ? fresh.columns() : 0; }
    [[nodiscard]] bool has_heads_apart() const {
      return columns() > 0 && !cache.has_dense_rows() && cached_heads.has_dense_rows();
    }

    Matrix fresh;
    Matrix cache;
    Matrix cached_heads;  // The same, with a row for each head.
    ChannelCodes codes;
  };

  // Calls `body(token, slot)` for each of a tile's tokens that is not padding.
  template <class Body>
  void for_each_token(const Frame& frame, Tile tile, Body&& body) const {
    const int64_t end = std::min((tile.index + 1) * tile_tokens_, slots_.rows());
    for (int64_t token = tile.index * tile_tokens_; token < end; ++token) {
      const int64_t slot = slots_.integer(frame, token);
      if (slot >= keys_.cache.rows()) {
        fail(KEEL_OUT_OF_RANGE, "'slots': expected one of the cache's {}, got {} for token {}", keys_.cache.rows(),
             slot, token);
      }
      if (slot >= 0) body(token, slot);
    }
  }

  // In generation, each head of each token may go to a page of its own that no cache holds. Stores would wait for
  // those in turn.
  void fetch_places(const Frame& frame, Tile tile, const Side& side) const {
    if (!side.has_heads_apart()) return;
    const int64_t heads = side.columns() / side.cached_heads.columns();
    const int64_t head_bytes = side.cached_heads.columns() * dtype_size(side.cache.dtype());
    for_each_token(frame, tile, [&](int64_t /*token*/, int64_t slot) {
      for (int64_t head = 0; head < heads; ++head) {
        const std::byte* const place = side.cached_heads.row(frame, slot * heads + head);
        for (int64_t at = 0; at < head_bytes; at += 64) __builtin_prefetch(place + at, 1);
      }
    });
  }

  // Where a token's heads lie apart, each is narrowed straight into its place.
  static void store_floats(const Frame& frame, const Side& side, int64_t token, int64_t slot) {
    const Span whole{token, 0, side.columns()};
    const float* const numbers = side.has_heads_apart() ? side.fresh.direct(frame, whole) : nullptr;
    if (!numbers) return copy_span(frame, side.fresh, whole, side.cache, slot);
    const int64_t size = side.cached_heads.columns();
    const int64_t heads = whole.count / size;
    for (int64_t head = 0; head < heads; ++head) {
      side.cached_heads.write(frame, {slot * heads + head, 0, size}, numbers + head * size);
    }
  }

  void store(const Frame& frame, Tile tile, const Side& side) const {
    if (side.fresh.dtype() == side.cache.dtype() && side.fresh.has_dense_rows() && side.cache.has_dense_rows() &&
        !side.codes && side.columns() > 0) {
      ListedCopies copies(indexing_, side.columns() * dtype_size(side.cache.dtype()), reach_);
      return for_each_token(frame, tile, [&](int64_t token, int64_t slot) {
        copies.add(side.fresh.row(frame, token), side.cache.row(frame, slot));
      });
    }
    if (!side.codes || side.columns() == 0) {
      return for_each_token(frame, tile, [&](int64_t token, int64_t slot) { store_floats(frame, side, token, slot); });
    }
    for_each_chunk({0, 0, side.columns()}, [&](Span part) {
      Chunk<> scales;
      Chunk<> zeros;
      side.codes.read(frame, part.first, part.count, scales.data(), zeros.data());
      for_each_token(frame, tile, [&](int64_t token, int64_t slot) {
        Chunk<> spare;
        Chunk<int8_t> codes;
        const float* const numbers = side.fresh.read(frame, {token, part.first, part.count}, spare.data());
        quantized_.quantize({scales.data(), zeros.data(), 1}, numbers, codes.data(), part.count);
        side.cache.write_bytes(frame, {slot, part.first, part.count}, codes.data());
      });
    });
  }

  const Quantized& quantized_;
  const Indexing& indexing_;
  Reach reach_;
  Matrix slots_;
  Side keys_;
  Side values_;
  int64_t tile_tokens_;
};

}  // namespace

std::unique_ptr<Kernel> make_reshape_and_cache(const Node& node) { return std::make_unique<ReshapeAndCache>(node); }

}  // namespace keel::host
