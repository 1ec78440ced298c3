// The exchange that a group has under way, in steps that never wait.
//
// Each writer chooses how its source travels. If any is read in place, the pass ends with one more round, which says
// that the reading is over. Private memory is always enclosed: process_vm_readv was slower at every size.
#pragma once

#include "base/host_collectives.h"
#include "comm/copies.h"
#include "comm/group/exchange.h"
#include "comm/group/windows.h"

namespace keel::comm {

class Passage {
 public:
  enum class Step : uint8_t { idle, moved, done };

  Passage(Post& post, const Windows& windows, Combine combine);

  [[nodiscard]] const Exchange* exchange() const noexcept { return exchange_; }
  // One that is `left_alone` after its first steps encloses what it can, so that no reader needs it to come back.
  void begin(const Exchange& exchange, const void* source, void* target, bool left_alone);
  Step step();

 private:
  [[nodiscard]] bool overwrites_others_parts() const noexcept;
  void begin_pass(const Pass& pass);
  void choose_delivery() noexcept;
  Step end_pass();

  void write_letter();
  void write_head(Letter& letter, uint64_t& text_signature) const noexcept;
  int64_t enclose(Letter& letter, int32_t place, Range part) noexcept;

  void read_heads();
  // Where the writer's part lies, or null if it is enclosed.
  [[nodiscard]] const std::byte* find_part(int32_t writer, const Letter& letter);
  [[nodiscard]] const std::byte* next_bytes(int32_t writer) const noexcept;
  void combine_to_memory(std::byte* target, int64_t bytes);
  void take(int64_t most);

  Post& post_;
  const Windows& windows_;
  Combine combine_;
  int64_t in_place_step_;
  RingFiller filler_;
  uint64_t text_signatures_[kSlots] = {};  // Of what each own slot's `text` holds.
  uint32_t next_slot_ = 0;
  std::vector<const std::byte*> parts_;
  std::vector<const std::byte*> operands_;
  std::vector<std::byte> source_copy_;

  const Exchange* exchange_ = nullptr;
  const Pass* pass_ = nullptr;
  const std::byte* source_ = nullptr;
  std::byte* target_ = nullptr;
  bool left_alone_ = false;
  bool must_enclose_ = false;  // The source changes as it is read.

  Delivery delivery_ = Delivery::enclosed;
  Windows::Place place_{};
  bool any_in_place_ = false;
  bool any_enclosed_ = false;
  int64_t rounds_ = 0;  // This rank's own, until the first letters have been read.
  int64_t written_ = 0;
  int64_t read_ = 0;
  int64_t taken_ = 0;  // Bytes of each part.
};

}  // namespace keel::comm
