#include "comm/group/passage.h"

#include <algorithm>
#include <cstring>

#include "base/layout.h"

namespace keel::comm {
namespace {

// Reading in place costs one more round.
constexpr int64_t kLeastWindowBytes = 4 << 10;
// What one step reads in place, of all parts together and at least of each.
constexpr int64_t kStepBytes = 256 << 10;
constexpr int64_t kLeastStepBytes = 8 << 10;

template <class L>
auto& enclosure_of(L& letter, int32_t place, int64_t piece) noexcept {
  using Byte = std::conditional_t<std::is_const_v<L>, const std::byte, std::byte>;
  using Head = std::conditional_t<std::is_const_v<L>, const Enclosure, Enclosure>;
  return *reinterpret_cast<Head*>(reinterpret_cast<Byte*>(&letter + 1) + place * (sizeof(Enclosure) + piece));
}

template <class L>
auto* data_of(L& letter, int32_t place, int64_t piece, int64_t part_bytes) noexcept {
  if (place == 0 && part_bytes <= Letter::kBriefBytes) return &letter.brief[0];
  return reinterpret_cast<decltype(&letter.brief[0])>(&enclosure_of(letter, place, piece) + 1);
}

bool overlap(const std::byte* a, int64_t a_bytes, const std::byte* b, int64_t b_bytes) noexcept {
  return a_bytes > 0 && b_bytes > 0 && std::less()(a, b + b_bytes) && std::less()(b, a + a_bytes);
}

}  // namespace

Passage::Passage(Post& post, const Windows& windows, Combine combine)
    : post_(post),
      windows_(windows),
      combine_(combine),
      in_place_step_(std::max(kStepBytes / post.size() / 64 * 64, kLeastStepBytes)),
      parts_(post.size()),
      operands_(post.size()) {}

// Whether the target covers any of what other ranks are to read.
bool Passage::overwrites_others_parts() const noexcept {
  const int32_t own = post_.rank();
  const bool own_part_stays = source_ + pass_->out[own].offset == target_ + pass_->in[own].offset;
  // Its own part is all that a rank sends, and is not written; or all that it writes, and is not sent.
  if (own_part_stays && !pass_->combines && pass_->is_common) return false;
  for (int32_t reader = 0; reader < post_.size(); ++reader) {
    const Range written = pass_->combines ? pass_->in[own] : Range{0, exchange_->target_bytes};
    const Range part = pass_->out[reader];
    if (reader != own && overlap(source_ + part.offset, part.bytes, target_ + written.offset, written.bytes))
      return true;
  }
  return false;
}

void Passage::begin(const Exchange& exchange, const void* source, void* target, bool left_alone) {
  exchange_ = &exchange;
  pass_ = exchange.passes.data();
  source_ = static_cast<const std::byte*>(source);
  target_ = static_cast<std::byte*>(target);
  left_alone_ = left_alone;
  must_enclose_ = false;
  if (overlap(source_, exchange.source_bytes, target_, exchange.target_bytes)) {
    must_enclose_ = overwrites_others_parts();
    // Each round's bytes are sent before they are replaced, if they are replaced by that same round's.
    const int32_t own = post_.rank();
    const bool in_step = must_enclose_ ? source_ == target_ && pass_->out == pass_->in
                                       : source_ + pass_->out[own].offset == target_ + pass_->in[own].offset;
    if (!in_step) {
      source_copy_.assign(source_, source_ + exchange.source_bytes);
      source_ = source_copy_.data();
      must_enclose_ = false;
    }
  }
  begin_pass(*pass_);
}

void Passage::begin_pass(const Pass& pass) {
  pass_ = &pass;
  if (pass.reads_target) source_ = target_;
  choose_delivery();
  const bool several = delivery_ == Delivery::enclosed && pass.most_out > pass.piece;
  rounds_ = several ? divide_up(pass.most_out, pass.piece) : 1;
  written_ = read_ = taken_ = 0;
}

void Passage::choose_delivery() noexcept {
  delivery_ = Delivery::enclosed;
  const int64_t bytes = pass_->most_out;
  if (bytes < kLeastWindowBytes || must_enclose_ || post_.far_ranks()) return;
  if (left_alone_ && bytes <= kLead * pass_->piece) return;
  const int64_t extent = pass_->reads_target ? exchange_->target_bytes : exchange_->source_bytes;
  if (const std::optional<Windows::Place> place = windows_.find(source_, extent)) {
    delivery_ = Delivery::window;
    place_ = *place;
  }
}

Passage::Step Passage::step() {
  if (written_ < rounds_ && post_.can_write()) {
    write_letter();
    if (written_ == rounds_) (void)post_.all_arrived();  // The letters' lines are fetched while this one goes out.
    post_.ring();
    if (rounds_ > 1) return Step::moved;
  }
  if (read_ < rounds_) {
    if (read_ == written_ || !post_.all_arrived()) return Step::idle;
    if (read_ == 0) read_heads();
    take(any_enclosed_ ? pass_->piece : in_place_step_);
    post_.discard_letters();
    ++read_;
  } else if (taken_ < pass_->most_in) {
    take(in_place_step_);
  } else {
    return end_pass();
  }
  return read_ < rounds_ || taken_ < pass_->most_in ? Step::moved : end_pass();
}

Passage::Step Passage::end_pass() {
  if (pass_ != &exchange_->passes.back()) {
    begin_pass(pass_[1]);  // Its first round shows that the reading is over.
    return Step::moved;
  }
  if (any_in_place_) {
    if (written_ == rounds_) {
      post_.send_near();
      ++written_;
      ++next_slot_;
      post_.ring();
    }
    if (!post_.all_arrived()) return Step::idle;
    post_.discard_letters();
    post_.check();  // A writer that gave up may have let go of its source while it was being read.
  }
  if (!post_.all_sent()) return Step::idle;
  exchange_ = nullptr;
  if (!source_copy_.empty()) source_copy_ = std::vector<std::byte>();
  return Step::done;
}

void Passage::write_head(Letter& letter, uint64_t& text_signature) const noexcept {
  if (std::exchange(text_signature, exchange_->signature) != exchange_->signature) {
    std::memcpy(letter.text, exchange_->text.c_str(), exchange_->text.size() + 1);
  }
  letter.delivery = delivery_;
  letter.signature = exchange_->signature;
  letter.rounds = rounds_;
  letter.balance = exchange_->balance;
  if (delivery_ != Delivery::enclosed) letter.place = {place_.window, place_.offset};
}

// Gives the bytes that it has put in.
int64_t Passage::enclose(Letter& letter, int32_t place, Range part) noexcept {
  if (written_ == 0 && pass_->is_unequal) enclosure_of(letter, place, pass_->piece).part = part;
  const int64_t sent = written_ * pass_->piece;
  const int64_t bytes = std::min(part.bytes - sent, pass_->piece);
  if (delivery_ != Delivery::enclosed || bytes <= 0) return 0;
  filler_.copy(data_of(letter, place, pass_->piece, part.bytes), source_ + part.offset + sent, bytes);
  return bytes;
}

void Passage::write_letter() {
  const int32_t own = post_.rank();
  Letter& near = post_.draft(own);
  bool has_common_part = false;
  for (int32_t reader = 0; reader < post_.size(); ++reader) {
    if (reader == own) continue;
    if (!post_.is_near(reader)) {
      Letter& far = post_.draft(reader);
      uint64_t no_text = ~exchange_->signature;
      if (written_ == 0) write_head(far, no_text);
      post_.send_far(reader, enclose(far, 0, pass_->out[reader]));
    } else if (!pass_->is_common) {
      enclose(near, post_.place(own, reader), pass_->out[reader]);
    } else if (!std::exchange(has_common_part, true)) {
      enclose(near, 0, pass_->out[reader]);
    }
  }
  if (written_ == 0) write_head(near, text_signatures_[next_slot_ % kSlots]);
  post_.send_near();
  ++written_;
  ++next_slot_;
}

void Passage::read_heads() {
  const int32_t own = post_.rank();
  for (int32_t writer = 0; writer < post_.size(); ++writer) {
    if (writer == own || post_.letter(writer).signature == exchange_->signature) continue;
    const char* const text = post_.letter(writer).text;
    post_.fail_and_throw(KEEL_INVALID_ARGUMENT,
                         describe_disagreement(own, exchange_->text, writer, {text, strnlen(text, kTextBytes)}));
  }
  any_in_place_ = delivery_ != Delivery::enclosed;
  any_enclosed_ = must_enclose_;
  uint64_t balance = exchange_->balance;
  for (int32_t writer = 0; writer < post_.size(); ++writer) {
    if (writer == own) {
      parts_[own] = source_ + pass_->out[own].offset;
      continue;
    }
    const Letter& letter = post_.letter(writer);
    parts_[writer] = find_part(writer, letter);
    const int64_t rounds = letter.rounds;
    const int64_t bytes = pass_->in[writer].bytes;
    const bool enclosed = !parts_[writer];
    if (enclosed && (rounds < 1 || (bytes > pass_->piece && rounds < divide_up(bytes, pass_->piece)))) {
      post_.fail_and_throw(KEEL_PROTOCOL_ERROR, format("rank {} would send too little", writer));
    }
    rounds_ = std::max(rounds_, rounds);
    any_in_place_ |= !enclosed;
    any_enclosed_ |= enclosed && bytes > 0;
    balance += letter.balance;
  }
  // The rank that can say what is wrong fails the group, and never comes to this round.
  if (balance != 0 && rounds_ < INT64_MAX) ++rounds_;
}

const std::byte* Passage::find_part(int32_t writer, const Letter& letter) {
  const int32_t own = post_.rank();
  const int64_t bytes = pass_->in[writer].bytes;
  // Unless they are unequal, every rank's parts lie as this one's do, or where a pass before has put them.
  Range part{pass_->reads_target ? pass_->in[writer].offset : pass_->out[own].offset, bytes};
  if (pass_->is_unequal) part = enclosure_of(letter, post_.place(writer, own), pass_->piece).part;
  if (part.bytes != bytes) {
    const int64_t element = dtype_size(exchange_->dtype);
    post_.fail_and_throw(KEEL_INVALID_ARGUMENT,
                         format("ranks disagree on all_to_all: rank {} sends rank {} {} elements, and that expects {}",
                                writer, own, part.bytes / element, bytes / element));
  }
  const Delivery delivery = letter.delivery;
  if (delivery == Delivery::enclosed) return nullptr;
  const uint64_t start = static_cast<uint64_t>(letter.place.offset) + static_cast<uint64_t>(part.offset);
  if (delivery == Delivery::window && !post_.far_ranks()) {
    const Windows::Place place{letter.place.window, static_cast<int64_t>(start)};
    if (const std::byte* const mapped = windows_.locate(writer, place, bytes)) return mapped;
  }
  post_.fail_and_throw(KEEL_PROTOCOL_ERROR, format("rank {} named memory that it does not share", writer));
}

const std::byte* Passage::next_bytes(int32_t writer) const noexcept {
  if (parts_[writer]) return parts_[writer] + taken_;
  const int32_t place = pass_->is_common ? 0 : post_.place(writer, post_.rank());
  return data_of(post_.letter(writer), place, pass_->piece, pass_->in[writer].bytes);
}

// Stores that go straight to memory do not first fetch what they replace.
void Passage::combine_to_memory(std::byte* target, int64_t bytes) {
  constexpr int64_t kRunBytes = 16 << 10;
  alignas(64) std::byte results[kRunBytes];
  for (int64_t done = 0; done < bytes; done += kRunBytes) {
    const int64_t run = std::min(kRunBytes, bytes - done);
    combine_(exchange_->reduction, exchange_->dtype, operands_, results, run);
    copy_bytes(target + done, results, run, true);
    for (const std::byte*& operand : operands_) operand += run;
  }
}

void Passage::take(int64_t most) {
  const bool to_memory = outgrows_caches(2 * exchange_->target_bytes);  // A source passes through them too.
  if (!pass_->combines) {
    for (int32_t writer = 0; writer < post_.size(); ++writer) {
      const int64_t bytes = std::min(pass_->in[writer].bytes - taken_, most);
      if (bytes <= 0) continue;
      std::byte* const to = target_ + pass_->in[writer].offset + taken_;
      if (const std::byte* const from = next_bytes(writer); from != to) copy_bytes(to, from, bytes, to_memory);
    }
  } else if (const int64_t bytes = std::min(pass_->most_in - taken_, most); bytes > 0) {
    for (int32_t writer = 0; writer < post_.size(); ++writer) operands_[writer] = next_bytes(writer);
    std::byte* const to = target_ + pass_->in[0].offset + taken_;
    if (to_memory && to != operands_[post_.rank()]) {
      combine_to_memory(to, bytes);
    } else {
      combine_(exchange_->reduction, exchange_->dtype, operands_, to, bytes);
    }
  }
  taken_ = std::min(taken_ + most, pass_->most_in);
}

}  // namespace keel::comm
