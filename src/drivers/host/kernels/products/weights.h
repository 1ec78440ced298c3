// The right-hand side of a product: floats or codes, packed or not.
#pragma once

#include <optional>

#include "drivers/host/kernels/products/inputs.h"
#include "drivers/host/panels.h"

namespace keel::host {

// The work of one tile: c = x·(some panels of one matrix).
struct TileProduct {
  Rows x;
  int64_t matrix;
  int64_t first_panel;
  int64_t panels;
  float* c;
  int64_t c_stride;
  bool streaming;  // It asks memory for weights: its own or, if they are floats that are not packed, the next ones.
  bool shared;     // The tiles next to this one have the same weights.
  std::array<FloatRows, 2> touched_next{};
  Finish finish;  // Only for weights that can_finish().
};

class Weights {
 public:
  // Of a tile with one strip of rows, and of any other.
  static constexpr int64_t kMostPanels = kMostStridedPanels;
  static constexpr int64_t kFewPanels = 4;

  // `weight` and its companions, or the `b` of matmul.
  explicit Weights(const Node& node);

  [[nodiscard]] InputForm form() const { return form_; }
  [[nodiscard]] bool is_by_input() const { return values_.reader.is_by_input(); }
  [[nodiscard]] bool is_packed() const { return values_.packed.has_value(); }
  [[nodiscard]] bool is_quantized() const { return is_codes(values_.dtype); }
  [[nodiscard]] bool can_finish() const { return is_packed() && !is_quantized(); }
  // Of one panel, as it is stored.
  [[nodiscard]] int64_t panel_bytes() const { return panel_bytes_; }
  // What multiply() needs for panels that are not packed, in bands of up to so many rows. It keeps them there for the
  // next tile, so call forget() before the first.
  [[nodiscard]] int64_t spare_floats(int64_t band_rows) const;
  static void forget(float* spare);
  // The bits of `c` are the same whether the weights are packed or not.
  void multiply(const Frame& frame, const TileProduct& tile, float* spare) const;

 private:
  // One of the tensors, which may be absent.
  struct Part {
    Part() = default;
    Part(const Simd& simd, const Operand& operand, const PackedWeight* packed_form);
    // Unless they are packed, the panels are in `spare`, which moves on. `made` says that they are there already.
    [[nodiscard]] Panels panels(const Frame& frame, const TileProduct& tile, int64_t width, bool made,
                                float*& spare) const;

    keel_dtype dtype = KEEL_DTYPE_NONE;
    std::optional<PackedWeight> packed;
    PanelReader reader;
  };

  // Notes that `spare` is to hold the tile's panels, moves it past the note, and says whether it holds them already.
  bool claim(const TileProduct& tile, float*& spare) const;
  [[nodiscard]] Product float_product(const TileProduct& tile) const;
  void multiply_plain(const Frame& frame, const TileProduct& tile) const;
  void multiply_codes(const Frame& frame, const TileProduct& tile, float* spare) const;
  template <class Body>
  void for_each_few(TileProduct tile, Body body) const;
  template <class MakePanel>
  void multiply_in_pieces(const TileProduct& tile, int64_t first, const std::byte* upcoming,
                          MakePanel make_panel) const;

  const Simd* simd_;
  bool all_packed_ = false;
  bool in_pairs_ = false;  // Of bf16s, to which x is rounded.
  void (*multiply_floats_)(const Product& product);
  int64_t depth_;
  int64_t group_ = 0;
  int64_t panel_bytes_;
  InputForm form_;
  Part values_;
  Part scales_;
  Part zeros_;
};

}  // namespace keel::host
