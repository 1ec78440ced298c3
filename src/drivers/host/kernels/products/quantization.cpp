#include <cmath>

#include "drivers/host/kernels/products/products.h"
#include "drivers/host/simd/quantized.h"

namespace keel::host {
namespace {

// The most elements that are worked on at once. The schema allows the search no longer blocks.
constexpr int64_t kLongestPiece = 16384;

// Some whole blocks of a row, or a part of one long block.
struct Piece {
  Span elements;
  Span blocks;
};

// What quantize and dequantize share: the tiles, and the scales and zeros that are given.
class Coder : public Kernel {
 protected:
  // `floats` is the port that is not codes. A tile has about `tile_elements`.
  Coder(const Node& node, std::string_view floats, int64_t tile_elements)
      : simd_(node.simd()),
        quantized_(quantized_of(simd_)),
        bits_(static_cast<int32_t>(node.attrs().integer("bits"))),
        floats_(node.matrix(floats, -1)),
        codes_(node.matrix("q", -1)),
        block_(block_of(node, floats_.columns())) {
    Type per_block = node[floats].layout.type;
    const int64_t length = floats_.columns();
    per_block.shape[per_block.rank - 1] = block_ > 0 ? length / block_ : 1;
    scale_ = Matrix(simd_, node["scale"].stretched(dims(per_block)), -1);
    zero_ = Matrix(simd_, node["zero"].stretched(dims(per_block)), -1);

    // No piece may end inside a byte. With 4 bits, the only odd blocks are those of one element.
    const int64_t target = std::min(tile_elements / 4, length);
    piece_blocks_ = block_ > 1 ? std::max<int64_t>(target / block_, 1) : round_up(std::max<int64_t>(target, 1), 2);
    parts_ = std::max<int64_t>(divide_up(block_, kLongestPiece), 1);
    blocks_ = per_block.shape[per_block.rank - 1];
    row_pieces_ = divide_up(blocks_, piece_blocks_) * parts_;
    const int64_t piece_length = std::min(piece_blocks_ * block_, kLongestPiece);
    tile_pieces_ = std::max<int64_t>(tile_elements / (piece_length + 64), 1);
    spare_floats_ = reserve<float>(piece_length, node.lanes());
    spare_codes_ = reserve<int8_t>(piece_length, node.lanes());
    spare_bytes_ = reserve<int8_t>(std::max(piece_length, piece_blocks_), node.lanes());
    scales_ = reserve<float>(piece_blocks_, node.lanes());
    zeros_ = reserve<float>(piece_blocks_, node.lanes());
  }

  [[nodiscard]] int64_t piece_count() const { return floats_.rows() * row_pieces_; }
  [[nodiscard]] int64_t tile_count() const { return divide_up(piece_count(), tile_pieces_); }

  // Calls `body(index, piece)`.
  template <class Body>
  void for_each_piece(Tile tile, Body&& body) const {
    for (int64_t i = tile.index * tile_pieces_; i < std::min((tile.index + 1) * tile_pieces_, piece_count()); ++i) {
      const int64_t first_block = i % row_pieces_ / parts_ * piece_blocks_;
      const Span blocks{i / row_pieces_, first_block, std::min(piece_blocks_, blocks_ - first_block)};
      const int64_t skipped = i % parts_ * kLongestPiece;
      const int64_t count = std::min(blocks.count * block_ - skipped, kLongestPiece);
      body(i, Piece{{blocks.row, first_block * block_ + skipped, count}, blocks});
    }
  }

  [[nodiscard]] Coding given_coding(const Frame& frame, int32_t lane, Span blocks) const {
    Coding coding{.scales = scale_.read(frame, blocks, scales_.in(frame, lane)), .run = block_, .bits = bits_};
    if (zero_) {
      const std::byte* const zeros = zero_.read_bytes(frame, blocks, spare_bytes_.in(frame, lane));
      quantized_.widen(reinterpret_cast<const int8_t*>(zeros), zeros_.in(frame, lane), blocks.count);
      coding.zeros = zeros_.in(frame, lane);
    }
    return coding;
  }

  [[nodiscard]] Span bytes_of(Span span) const { return {span.row, span.first * bits_ / 8, span.count * bits_ / 8}; }

  const Simd& simd_;
  const Quantized& quantized_;
  int32_t bits_;
  Matrix floats_;
  Matrix codes_;
  Matrix scale_;
  Matrix zero_;
  int64_t block_;
  int64_t blocks_;
  int64_t piece_blocks_;
  int64_t parts_;  // Of a block.
  Scratch<float> spare_floats_;
  Scratch<int8_t> spare_codes_;
  Scratch<int8_t> spare_bytes_;
  Scratch<float> scales_;
  Scratch<float> zeros_;

 private:
  // Scales that broadcast are one to a row, or else blocks of one element.
  static int64_t block_of(const Node& node, int64_t length) {
    if (const int64_t block = node.attrs().integer("block")) return block;
    const auto varies = [](const Operand& operand) { return operand && operand.rank() > 0 && operand.size(-1) != 1; };
    return varies(node["scale"]) || varies(node["zero"]) ? 1 : length;
  }

  int64_t row_pieces_;
  int64_t tile_pieces_;
};

// Phase 0 finds the bounds of the parts of long blocks. Phase 1 does all the rest.
class Quantize final : public Coder {
 public:
  explicit Quantize(const Node& node)
      : Coder(node, "x", searches(node) ? Grid::kCostly : 2 * Grid::kCheap),
        search_(searches(node)),
        symmetric_(node.attrs().integer("symmetric") != 0),
        scale_dtype_(dtype_named(node.attrs().text("scale_dtype"))),
        scale_out_(node.matrix("scale_out", -1)),
        zero_out_(node.matrix("zero_out", -1)),
        bounds_(reserve<Bounds>(piece_blocks_, node.lanes())),
        part_bounds_(reserve<Bounds>(has_parts() ? piece_count() : 0)),
        stored_scales_(reserve<std::byte>(piece_blocks_ * dtype_size(scale_dtype_), node.lanes())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase == 0) return has_parts() ? tile_count() : 0;
    return phase == 1 ? tile_count() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    for_each_piece(tile, [&](int64_t index, const Piece& piece) {
      const int64_t count = piece.elements.count;
      const float* const x =
          count > 0 ? floats_.read(frame, piece.elements, spare_floats_.in(frame, tile.lane)) : nullptr;
      if (tile.phase == 0) return quantized_.bounds(x, count, 1, part_bounds_.in(frame) + index);
      const Coding coding =
          scale_ ? given_coding(frame, tile.lane, piece.blocks) : own_coding(frame, tile.lane, index, piece.blocks, x);
      if (count == 0) return;
      int8_t* const codes = spare_codes_.in(frame, tile.lane);
      quantized_.quantize(coding, x, codes, count);
      if (bits_ == 4) quantized_.pack_nibbles(codes, reinterpret_cast<std::byte*>(codes), count / 2);
      codes_.write_bytes(frame, bytes_of(piece.elements), codes);
    });
  }

 private:
  static bool searches(const Node& node) { return node.attrs().text("method") == "search"; }
  [[nodiscard]] bool has_parts() const { return !scale_ && parts_ > 1; }
  [[nodiscard]] float top() const { return static_cast<float>((1 << (bits_ - 1)) - 1); }

  [[nodiscard]] Bounds joined_bounds(const Frame& frame, int64_t piece) const {
    const auto* const parts = reinterpret_cast<const float*>(part_bounds_.in(frame) + piece / parts_ * parts_);
    Bounds all{};
    quantized_.bounds(parts, 2 * parts_, 1, &all);
    return all;
  }

  [[nodiscard]] float scale_of(Bounds bounds, const float* x) const {
    if (!symmetric_) {
      // Halves, because the whole range may pass the largest float.
      return bounds.high - bounds.low < INFINITY
                 ? Quantized::scale_for({0, bounds.high - bounds.low}, 2 * top() + 1)
                 : Quantized::scale_for({0, bounds.high / 2 - bounds.low / 2}, top() + 0.5F);
    }
    const float peak = bounds.high < -bounds.low ? bounds.low : bounds.high;
    const bool ordinary = std::abs(peak) > 0x1p-100F && std::abs(peak) < 0x1p100F;
    return search_ && ordinary ? quantized_.best_scale(x, block_, peak, bits_) : Quantized::scale_for(bounds, top());
  }

  // Works out the scales and zeros of a piece, and stores them.
  [[nodiscard]] Coding own_coding(const Frame& frame, int32_t lane, int64_t piece, Span blocks, const float* x) const {
    Bounds* const bounds = bounds_.in(frame, lane);
    if (has_parts()) {
      *bounds = joined_bounds(frame, piece);
    } else {
      quantized_.bounds(x, block_, blocks.count, bounds);
    }

    float* const scales = scales_.in(frame, lane);
    const float least = scale_dtype_ == KEEL_F16 ? 0x1p-24F : 0;
    for (int64_t i = 0; i < blocks.count; ++i) {
      const float scale = scale_of(bounds[i], x + i * block_);
      scales[i] = std::abs(scale) < least ? std::copysign(least, scale) : scale;
    }
    std::byte* const stored = stored_scales_.in(frame, lane);
    simd_.narrow(scale_dtype_, scales, stored, blocks.count);
    simd_.widen(scale_dtype_, stored, scales, blocks.count);

    float* const zeros = zeros_.in(frame, lane);
    int8_t* const zero_codes = spare_bytes_.in(frame, lane);
    for (int64_t i = 0; (!symmetric_ || zero_out_) && i < blocks.count; ++i) {
      const float below = symmetric_ ? top() + 1 : std::nearbyint(-bounds[i].low / scales[i]);
      zeros[i] = std::isnan(below) ? 0 : std::min(below - top() - 1, top());
      zero_codes[i] = static_cast<int8_t>(zeros[i]);
    }
    if (piece % parts_ == 0) {
      if (scale_out_) scale_out_.write_bytes(frame, blocks, stored);
      if (zero_out_) zero_out_.write_bytes(frame, blocks, zero_codes);
    }
    return {scales, symmetric_ ? nullptr : zeros, block_, bits_};
  }

  bool search_;
  bool symmetric_;
  keel_dtype scale_dtype_;
  Matrix scale_out_;
  Matrix zero_out_;
  Scratch<Bounds> bounds_;
  Scratch<Bounds> part_bounds_;
  Scratch<std::byte> stored_scales_;
};

class Dequantize final : public Coder {
 public:
  explicit Dequantize(const Node& node) : Coder(node, "y", 2 * Grid::kCheap) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 && floats_.columns() > 0 ? tile_count() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    for_each_piece(tile, [&](int64_t /*index*/, const Piece& piece) {
      const Coding coding = given_coding(frame, tile.lane, piece.blocks);
      const std::byte* const bytes =
          codes_.read_bytes(frame, bytes_of(piece.elements), spare_bytes_.in(frame, tile.lane));
      int8_t* const unpacked = spare_codes_.in(frame, tile.lane);
      if (bits_ == 4) quantized_.unpack_nibbles(bytes, unpacked, piece.elements.count / 2);
      float* const y = floats_.target(frame, piece.elements, spare_floats_.in(frame, tile.lane));
      quantized_.dequantize(coding, bits_ == 4 ? unpacked : reinterpret_cast<const int8_t*>(bytes), y,
                            piece.elements.count);
      floats_.write(frame, piece.elements, y);
    });
  }
};

}  // namespace

std::unique_ptr<Kernel> make_quantize(const Node& node) { return std::make_unique<Quantize>(node); }
std::unique_ptr<Kernel> make_dequantize(const Node& node) { return std::make_unique<Dequantize>(node); }

}  // namespace keel::host
