#include "comm/group/group.h"

#include <algorithm>
#include <set>

#include "base/float_mode.h"
#include "comm/group/lockstep.h"
#include "comm/group/passage.h"
#include "comm/group/waker.h"
#include "profile/sampled.h"
#include "sched/spin.h"

namespace keel::comm {
namespace {

// The turn's word has its owner above its count.
constexpr int kTurnCountBits = 24;
constexpr uint64_t kTurnCountMask = (uint64_t{1} << kTurnCountBits) - 1;

constexpr int64_t kDefaultTimeoutNs = 600'000'000'000;
// Nothing rings for a letter from another machine, so it is polled for: soon at first, and then less and less often.
constexpr int64_t kSoonestPollNs = 20'000;
constexpr int64_t kLatestPollNs = 5'000'000;

// Only the host has the arithmetic, and its table lasts as long as a context on it.
const HostCollectives& find_host_table(Context& context) {
  return *static_cast<const HostCollectives*>(context.host().processor().table().find_table(HostCollectives::kName));
}

}  // namespace

GroupOptions GroupOptions::from(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kOptions[] = {spec::integer("timeout_ns", kDefaultTimeoutNs, {KEEL_FOREVER}, "")};
  const Attrs chosen = bind_attrs(kOptions, options, "options", "a group");
  if (chosen.view().integer("timeout_ns") == 0) refuse("options: 'timeout_ns': expected some time to wait, got 0");
  return {chosen.view().integer("timeout_ns")};
}

Group::Turn::Turn(Group& group, int64_t user) {
  group.check();
  if (const FarRanks* far = group.post_->far_ranks(); far && user > 0) {
    if (!(far->team()->info.flags & KEEL_TEAM_ANY_THREAD)) {
      fail(KEEL_INVALID_STATE,
           "queue: across machines, a queue needs MPI to have been started with MPI_THREAD_MULTIPLE");
    }
  }
  const uint64_t owner = static_cast<uint64_t>(user) << kTurnCountBits;
  uint64_t word = group.turn_.load(std::memory_order_relaxed);
  do {
    if ((word & kTurnCountMask) != 0 && (user <= 0 || (word & ~kTurnCountMask) != owner)) {
      fail(KEEL_INVALID_STATE,
           "the group is serving another queue or call, and serves one at a time; wait for that "
           "work, or split the group");
    }
  } while (!group.turn_.compare_exchange_weak(word, owner | ((word & kTurnCountMask) + 1), std::memory_order_acquire));
  group_ = &group;
}

Group::Turn::~Turn() {
  if (group_) group_->turn_.fetch_sub(1, std::memory_order_release);
}

Group::Group(Context& context, std::unique_ptr<Post> post, GroupOptions options)
    : Object(kKind),
      context_(context),
      host_(find_host_table(context)),
      options_(options),
      post_(std::move(post)),
      table_(make_table(*this)),
      windows_(post_->rank()),
      passage_(std::make_unique<Passage>(*post_, windows_, host_.combine)),
      waker_(std::make_unique<Waker>(*post_, context.engine())),
      barrier_(std::make_unique<Exchange>(*post_, keel_collective{.size = sizeof(keel_collective)})),
      barrier_timing_(operator_timings("barrier").execute) {}

Group::~Group() {
  if (destroy_attached_) destroy_attached_(attached_);
}

bool Group::spans_machines() const noexcept { return post_->far_ranks() != nullptr; }

int32_t Group::machine() const noexcept {
  int32_t earlier = 0;
  for (int32_t other = 0; !post_->is_near(other); ++other) {
    int32_t first = 0;
    while (post_->card(first).machine != post_->card(other).machine) ++first;
    earlier += first == other ? 1 : 0;
  }
  return earlier;
}

Ref<Facts> Group::facts() {
  std::set<uint64_t> machines;
  for (int32_t other = 0; other < size(); ++other) machines.insert(post_->card(other).machine);
  const Neighbours& neighbours = post_->neighbours();
  const bool failed = neighbours.has_failed();
  Ref<Facts> facts = make<Facts>();
  facts->add_int("rank", rank());
  facts->add_int("size", size());
  facts->add_text("device", context_->processor().name());
  facts->add_int("timeout_ns", options_.timeout_ns);
  facts->add_int("machines", std::ssize(machines));
  facts->add_int("machine", machine());
  facts->add_int("machine_rank", neighbours.own());
  facts->add_int("machine_size", neighbours.count());
  facts->add_text("transport", spans_machines() ? post_->far_ranks()->team()->transport : "");
  facts->add_int("failed", failed ? 1 : 0);
  facts->add_text("failure", failed ? neighbours.failure().what() : "");
  return facts;
}

void Group::check() const { post_->check(); }

void Group::check_lives() const { post_->check_lives(); }

void Group::abort(std::string_view what) noexcept {
  if (post_->neighbours().has_failed()) {
    post_->pass_on_failure();
    return;
  }
  std::string message;
  try {
    message = format("rank {} {}", rank(), what);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it fails all the same.
  }
  post_->fail(KEEL_PEER_LOST, message.empty() ? what : message);
}

void Group::ring(int32_t rank) noexcept { post_->neighbours().ring(post_->seat(rank)); }

bool Group::wait_until(const std::function<bool()>& ready, Deadline deadline) {
  const auto pace = post_->is_crowded() ? Poller::Pace::crowded : Poller::Pace::idle;
  for (Spin spin(deadline); !ready();) {
    check();
    if (deadline.ns() != 0 && spin.goes_on(pace)) continue;
    for (const Neighbours& neighbours = post_->neighbours();; neighbours.sleep(std::nullopt, ready, deadline)) {
      // What a rank did before it ended still counts.
      const bool any_dead = neighbours.find_dead().has_value();
      int32_t gone = 0;
      for (int32_t local = 0; local < neighbours.count(); ++local) gone += neighbours.has_left(local) ? 1 : 0;
      if (ready()) return true;
      any_dead ? check_lives() : check();
      if (gone > 0 && gone == size() - 1) fail(KEEL_PEER_CLOSED, "every other rank has left the group");
      if (deadline.passed()) return false;
    }
  }
  return true;
}

// Gives when to look again.
Deadline Group::check_wait(const Exchange& exchange) {
  post_->check_writers();
  const int64_t now = now_ns();
  if (waiting_since_ == 0) waiting_since_ = now;
  const int64_t waited = now - waiting_since_;
  post_->check_alarms(waited);
  if (whole_) whole_->check_alarms(waited);
  if (options_.timeout_ns != KEEL_FOREVER && waited >= options_.timeout_ns) {
    const std::vector<int32_t> missing = post_->missing();
    const std::string_view name = std::string_view(exchange.text).substr(0, exchange.text.find(','));
    post_->fail_and_throw(
        KEEL_PEER_LOST, format("{} did not come to {} within {:g} s", missing.empty() ? "a rank" : name_ranks(missing),
                               name, static_cast<double>(options_.timeout_ns) / 1e9));
  }
  if (spans_machines()) return Deadline::after(std::clamp(waited / 8, kSoonestPollNs, kLatestPollNs));
  if (!post_->awaited().round) return Deadline::after(0);
  return Deadline::after(options_.timeout_ns == KEEL_FOREVER ? KEEL_FOREVER : options_.timeout_ns - waited);
}

int32_t Group::make_progress(const Exchange& exchange, const keel_launch_args* args) {
  const bool scheduled = (turn_.load(std::memory_order_relaxed) >> kTurnCountBits) != Turn::kThisThread;
  const auto must_yield = [&] {
    return scheduled && args &&
           (__atomic_load_n(args->yield, __ATOMIC_RELAXED) != 0 || Deadline::at(args->deadline_ns).passed());
  };
  uint32_t steps = 0;
  Interrupt::Clock clock(context_->interrupt());
  for (Spin spin(Deadline::never());;) {
    const Passage::Step step = passage_->step();
    if (step != Passage::Step::idle) waiting_since_ = 0;
    if (step == Passage::Step::done) return KEEL_LAUNCH_DONE;
    check();
    if (step == Passage::Step::moved) {
      spin = Spin(Deadline::never());
      // One that is left alone does no more than fill its slots, or take what has come.
      if (must_yield() || (!args && ++steps > 2 * kLead)) return KEEL_LAUNCH_YIELDED;
      continue;
    }
    if (!args) return KEEL_LAUNCH_YIELDED;
    // One who has slept and found nothing new does not spin again.
    const auto pace = post_->is_crowded() ? Poller::Pace::crowded : Poller::Pace::idle;
    if (waiting_since_ == 0 && !must_yield() && (spin.goes_on(pace) || post_->reader_is_waking())) continue;

    const Deadline deadline = check_wait(exchange);
    if (scheduled) {
      waker_->watch(post_->awaited(), deadline);
      return KEEL_LAUNCH_BLOCKED;
    }
    post_->sleep(post_->awaited(), clock.next(deadline), [&] { return context_->closed(); });
    context_->check_open();
    clock.check();
  }
}

int32_t Group::advance(const Exchange& exchange, const void* source, void* target, const keel_launch_args* args) {
  const DefaultFloatMode mode;
  try {
    check();
    if (passage_->exchange() != &exchange) {
      if (passage_->exchange()) fail(KEEL_INTERNAL, "a collective began before the last had ended");
      passage_->begin(exchange, source, target, args == nullptr);
    }
    return make_progress(exchange, args);
  } catch (...) {
    abort_for(*this, current_error());
    throw;
  }
}

void Group::run(const Exchange& exchange, const void* source, void* target) {
  static constexpr keel_launch_args kUnscheduled{};
  advance(exchange, source, target, &kUnscheduled);
}

void Group::barrier() {
  context_->check_open();
  const Turn turn(*this);
  SampledTimed timed(barrier_timing_);
  run(*barrier_, nullptr, nullptr);
  timed.succeed();
}

std::vector<std::byte> Group::all_gather(std::string_view description, std::span<const std::byte> own) {
  const std::string text(description);
  const Exchange exchange(*post_, {.size = sizeof(keel_collective),
                                   .description = text.c_str(),
                                   .pattern = KEEL_PATTERN_ALL_GATHER,
                                   .dtype = KEEL_U8,
                                   .count = std::ssize(own)});
  std::vector<std::byte> all(own.size() * size());
  run(exchange, own.data(), all.data());
  return all;
}

Counted& Group::heap(const std::function<Ref<Counted>()>& make) {
  std::call_once(heap_made_, [&] { heap_ = make(); });
  return *heap_;
}

}  // namespace keel::comm
