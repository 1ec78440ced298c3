// What each policy promises, on a simulated clock: within a process, and between processes.
#include <csetjmp>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <random>
#include <tuple>

#include "simulation.h"

extern "C" {
#include <cmocka.h>
}

namespace simulation {
namespace {

#ifdef __SANITIZE_ADDRESS__  // It makes the simulation 25 times slower.
constexpr int kShareTrials = 3;
#else
constexpr int kShareTrials = 12;
#endif

Urgency priority(int32_t value, int64_t floor = 0) { return {.priority = value, .floor = floor}; }
Urgency share(int64_t weight) { return {.share = weight * kWhole}; }

// The tenths of a percent of the next second that each job works.
std::vector<int64_t> parts_of_a_second(World &world, const std::vector<Job *> &jobs) {
  for (Job *job : jobs) job->worked_ns = 0;
  world.run(kSecond);
  std::vector<int64_t> parts(jobs.size());
  std::ranges::transform(jobs, parts.begin(), [](const Job *job) { return job->worked_ns / kMs; });
  return parts;
}

#define assert_near(value, expected, slack) \
  assert_in_range(value, std::max<int64_t>((expected) - (slack), 0), (expected) + (slack))

void urgent_work_never_waits_and_the_rest_of_the_time_is_used(bool apart) {
  World world("priority");
  world.job({.urgency = priority(-1), .command_ns = 300 * kMs}, apart);
  const Job &chat =
      world.job({.urgency = priority(0), .command_ns = 7 * kMs, .gap_ns = 11 * kMs, .start_ns = kMs}, apart);
  world.run(kSecond);
  assert_int_equal(chat.latencies.size(), 56);
  assert_int_equal(std::ranges::max(chat.latencies), 7 * kMs);
  assert_int_equal(world.idle_ns, 0);
  assert_int_equal(world.most_cores_busy, kCores);
  assert_in_range(world.launches, 0, 2 * 56 + 4);  // Nothing is stopped for no reason.
}

void equals_take_turns_whatever_the_length_of_their_commands(bool apart) {
  World world("priority");
  std::vector<Job *> jobs;
  for (const int64_t command_ns : {kTileNs, 3 * kMs, 400 * kMs})
    jobs.push_back(&world.job({.command_ns = command_ns}, apart));
  for (const int64_t part : parts_of_a_second(world, jobs)) assert_near(part, 333, 10);
  for (const Job *job : jobs) assert_in_range(job->longest_wait_ns, 0, 2 * kTurnNs + kMs);
}

void without_a_floor_the_lower_starves(bool apart) {
  World world("priority");
  world.job({.urgency = priority(1)}, apart);
  Job &lower = world.job({.start_ns = kMs}, apart);
  assert_int_equal(parts_of_a_second(world, {&lower})[0], 0);
}

void each_floor_is_had_and_no_more(bool apart) {
  World world("priority");
  Job &top = world.job({.urgency = priority(9), .command_ns = kSecond}, apart);
  Job &tenth = world.job({.urgency = priority(1, kWhole / 10), .command_ns = kSecond}, apart);
  Job &fifth = world.job({.urgency = priority(0, kWhole / 5), .command_ns = kMs}, apart);
  const std::vector parts = parts_of_a_second(world, {&top, &tenth, &fifth});
  assert_near(parts[1], 100, 6);
  assert_near(parts[2], 200, 6);
  assert_int_equal(parts[0] + parts[1] + parts[2], 1000);
  assert_in_range(top.longest_wait_ns, 0, 2 * kTurnNs);
}

void time_alone_neither_fills_nor_owes_a_floor(bool apart) {
  World world("priority");
  Job &batch = world.job({.urgency = priority(0, kWhole / 10), .command_ns = 10 * kSecond}, apart);
  world.run(2 * kSecond);
  const Job &chat = world.job({.urgency = priority(1), .command_ns = 30 * kMs}, apart);
  assert_near(parts_of_a_second(world, {&batch})[0], 100, 6);
  assert_int_equal(chat.latencies.front(), 30 * kMs);
}

void narrow_work_runs_side_by_side_and_leaves_room_for_the_urgent(bool apart) {
  World world("priority");
  std::vector<Job *> jobs;
  for (const int32_t level : {2, 1, 0}) jobs.push_back(&world.job({.urgency = priority(level), .width = 1}, apart));
  assert_true(parts_of_a_second(world, jobs) == std::vector<int64_t>({1000, 1000, 0}));
  assert_int_equal(world.most_cores_busy, kCores);
}

void a_caller_that_keeps_coming_straight_back_keeps_the_device(bool apart) {
  for (const char *policy : {"priority", "deadline"}) {
    World world(policy);
    Job &batch = world.job({.urgency = priority(-1), .deadline_ns = 100 * kSecond}, apart);
    world.job({.deadline_ns = kMs, .command_ns = kTileNs, .gap_ns = 2 * kTileNs, .commands = 4000}, apart);
    world.run(500 * kMs);
    assert_in_range(batch.worked_ns, 0, 3 * 2 * kTileNs);
    world.run(100 * kMs + Arbiter::kGraceNs);
    assert_int_equal(parts_of_a_second(world, {&batch})[0], 1000);
  }
}

void a_raised_share_or_floor_holds_at_once(bool apart) {
  for (const auto &[policy, before, after] : {std::tuple("share", Urgency{.share = kLeastShare}, share(100)),
                                              {"priority", priority(-1, kWhole / 1000), priority(-1, kWhole / 2)}}) {
    World world(policy);
    world.job({.urgency = share(100)}, apart);
    Job &raised = world.job({.urgency = before}, apart);
    while (raised.worked_ns < kTurnNs) world.run(10 * kMs);
    raised.habits.urgency = after;
    assert_near(parts_of_a_second(world, {&raised})[0], 500, 15);
  }
}

void shares_hold_over_any_second(bool apart) {
  std::mt19937 random(1);
  for (int trial = 0; trial < kShareTrials; ++trial) {
    World world("share");
    std::vector<Job *> jobs;
    int64_t total = 0;
    for (int count = 2 + trial % 3; count > 0; --count) {
      const int64_t weight = 1 + static_cast<int64_t>(random() % 100);
      const int64_t command_ns = (1 + static_cast<int64_t>(random() % 2000)) * kTileNs;
      jobs.push_back(&world.job({.urgency = share(weight), .command_ns = command_ns}, apart));
      total += weight;
    }
    for (int second = 0; second < 2; ++second) {
      const std::vector parts = parts_of_a_second(world, jobs);
      for (size_t i = 0; i < jobs.size(); ++i)
        assert_near(parts[i], 1000 * jobs[i]->habits.urgency.share / kWhole / total, 15);
    }
  }
}

void a_share_survives_brief_gaps_between_commands(bool apart) {
  World world("share");
  Job &larger = world.job({.urgency = share(75), .command_ns = 7 * kMs, .gap_ns = 14 * kTileNs}, apart);
  Job &smaller = world.job({.urgency = share(25), .command_ns = 7 * kMs, .gap_ns = 14 * kTileNs}, apart);
  const std::vector parts = parts_of_a_second(world, {&larger, &smaller});
  // Each also has the other's gaps, which are 0.7 ms for every 7.
  assert_near(1000 * parts[0] / (parts[0] + parts[1]), (750 * 70 + 250 * 7) / 77, 10);
}

void an_idle_share_is_given_away_and_not_saved_up(bool apart) {
  World world("share");
  Job &smaller = world.job({.urgency = share(25)}, apart);
  Job &larger = world.job({.urgency = share(75), .command_ns = 750 * kMs, .gap_ns = 3 * kSecond}, apart);
  world.run(1500 * kMs);
  assert_int_equal(parts_of_a_second(world, {&smaller})[0], 1000);
  world.run(larger.arrives - world.now);
  smaller.longest_wait_ns = 0;
  assert_near(parts_of_a_second(world, {&smaller})[0], 250, 15);
  assert_in_range(smaller.longest_wait_ns, 0, 5 * kTurnNs);
}

void an_absence_earns_nothing_while_others_contend(bool apart) {
  World world("share");
  Job &steady = world.job({.urgency = share(1)}, apart);
  world.job({.urgency = share(1)}, apart);
  const Job &visitor = world.job({.urgency = share(2), .command_ns = 600 * kMs, .gap_ns = 2 * kSecond}, apart);
  world.run(1500 * kMs);
  world.run(visitor.arrives - world.now);
  assert_near(parts_of_a_second(world, {&steady})[0], 250, 15);
}

void shares_hold_on_a_device_that_cannot_stop_a_command(bool apart) {
  World world("share", 1);
  Job &larger = world.job({.urgency = share(3), .command_ns = kMs}, apart);
  Job &smaller = world.job({.urgency = share(1), .command_ns = 9 * kMs}, apart);
  assert_near(parts_of_a_second(world, {&larger, &smaller})[0], 750, 20);
}

// Earliest first meets every deadline if any order can, which it can while the jobs need less than all of the time.
void deadlines_that_can_be_met_are(bool apart) {
  World world("deadline");
  Job &rest = world.job({.command_ns = kSecond}, apart);
  std::vector<Job *> jobs;
  for (const auto &[work_ms, period_ms] : {std::pair(20, 50), {9, 30}, {2, 7}}) {
    jobs.push_back(&world.job(
        {.deadline_ns = period_ms * kMs, .command_ns = work_ms * kMs, .gap_ns = (period_ms - work_ms) * kMs}, apart));
  }
  world.run(2 * kSecond);
  for (const Job *job : jobs) assert_in_range(std::ranges::max(job->latencies), 0, job->habits.deadline_ns);
  assert_true(rest.worked_ns > 0);
  assert_int_equal(world.idle_ns, 0);
}

void the_earlier_deadline_goes_first_and_not_the_shorter(bool apart) {
  World world("deadline");
  const Job &early = world.job({.deadline_ns = 100 * kMs, .command_ns = 95 * kMs, .commands = 1}, apart);
  const Job &brief =
      world.job({.deadline_ns = 20 * kMs, .command_ns = kMs, .start_ns = 90 * kMs, .commands = 1}, apart);
  world.run(kSecond);
  assert_int_equal(early.latencies.at(0), 95 * kMs);
  assert_int_equal(brief.latencies.at(0), 6 * kMs);
}

void a_process_has_one_share_however_many_queues(void ** /*state*/) {
  World world("share");
  Job &lone = world.job(world.process(3 * kWhole), {});
  Process &crowded = world.process();
  std::vector<Job *> jobs = {&lone};
  for (int i = 0; i < 5; ++i) jobs.push_back(&world.job(crowded, {}));
  const std::vector parts = parts_of_a_second(world, jobs);
  assert_near(parts[0], 750, 15);
  for (size_t i = 1; i < parts.size(); ++i) assert_near(parts[i], 50, 10);
}

void a_stream_of_brief_queues_leaves_a_steady_one_its_share(void ** /*state*/) {
  constexpr int kInFlight = 8;
  World world("share");
  Job &steady = world.job({.urgency = share(kInFlight)}, false);
  std::array<Job *, kInFlight> requests{};
  for (const int64_t end = world.now + kSecond / 2; world.now < end; world.run(kTileNs)) {
    for (Job *&request : requests) {
      if (!request || !request->latencies.empty()) request = &world.job({.command_ns = 2 * kMs, .commands = 1}, false);
    }
  }
  assert_near(steady.worked_ns / kMs, 250, 30);
}

void a_process_does_not_pay_for_the_time_that_it_was_stopped(void ** /*state*/) {
  World world("share");
  Process &victim = world.process();
  Job &resumed = world.job(victim, {.command_ns = 10 * kSecond});
  world.job({}, true);
  for (world.run(100 * kMs); resumed.holds == 0;) world.run(kTileNs);
  victim.stopped = true;
  world.run(2 * kSecond);
  victim.stopped = false;
  assert_near(parts_of_a_second(world, {&resumed})[0], 500, 40);
}

void a_stopped_process_holds_the_others_for_one_lease(void ** /*state*/) {
  for (const Policy &policy : kPolicies) {
    World world(policy.name);
    Process &victim = world.process();
    world.job(victim, {.urgency = {.priority = 1, .share = kMostShare}, .deadline_ns = kMs});
    Job &other = world.job({.command_ns = 10 * kSecond}, true);
    world.run(100 * kMs);
    victim.stopped = true;
    assert_int_equal(parts_of_a_second(world, {&other})[0], (kSecond - kLeaseNs) / kMs);
  }
}

struct Item {
  int key = 0;
  size_t place = kNotInHeap;
};

void a_window_counts_neither_brief_launches_nor_less_urgent_ones(void ** /*state*/) {
  Arbiter arbiter(2);
  Contender first(1, 1), equal(1, 1), urgent(1, 1);
  arbiter.reserve(3);
  const auto launches = [&](Contender &contender, int32_t priority, bool are_brief) {
    int count = 0;
    arbiter.update(contender, {.priority = priority}, true);
    for (arbiter.decide(); arbiter.decision().may_launch && count < 20; arbiter.decide(), ++count) {
      arbiter.begin(contender);
      arbiter.issued(contender, are_brief);
    }
    arbiter.update(contender, {.priority = priority}, false);
    return count;
  };
  assert_int_equal(launches(first, 0, true), 16);
  while (first.holds > 0) arbiter.finished(first, true);
  arbiter.set_keenest(1, kNever);
  assert_int_equal(launches(first, 0, true), 4);
  while (first.holds > 0) arbiter.finished(first, true);
  assert_int_equal(launches(first, 0, false), 2);
  assert_int_equal(launches(equal, 0, false), 0);
  assert_int_equal(launches(urgent, 1, false), 2);
}

void the_heap_agrees_with_a_search_of_every_item(void ** /*state*/) {
  std::mt19937 random(2);
  std::vector<Item> items(50);
  Heap<int, Item, &Item::place> heap;
  heap.reserve(items.size());
  for (int step = 0; step < 20000; ++step) {
    Item &item = items[random() % items.size()];
    random() % 3 == 0 ? heap.erase(item) : heap.set(item, item.key = static_cast<int>(random() % 100));
    const auto passes = [](const Item &one) { return one.key % 3 == 0; };
    int least = INT32_MAX;
    for (const Item &one : items) least = one.place != kNotInHeap && passes(one) ? std::min(least, one.key) : least;
    const Item *const first = heap.first(passes);
    assert_int_equal(first ? first->key : INT32_MAX, least);
  }
}

#define BOTH(name)                                                                      \
  {#name "_in_one_process", [](void **) { name(false); }, nullptr, nullptr, nullptr}, { \
    #name "_between_processes", [](void **) { name(true); }, nullptr, nullptr, nullptr  \
  }

int run_cases() {
  const CMUnitTest cases[] = {
      BOTH(urgent_work_never_waits_and_the_rest_of_the_time_is_used),
      BOTH(equals_take_turns_whatever_the_length_of_their_commands),
      BOTH(without_a_floor_the_lower_starves),
      BOTH(each_floor_is_had_and_no_more),
      BOTH(time_alone_neither_fills_nor_owes_a_floor),
      BOTH(narrow_work_runs_side_by_side_and_leaves_room_for_the_urgent),
      BOTH(a_caller_that_keeps_coming_straight_back_keeps_the_device),
      BOTH(a_raised_share_or_floor_holds_at_once),
      BOTH(shares_hold_over_any_second),
      BOTH(a_share_survives_brief_gaps_between_commands),
      BOTH(an_idle_share_is_given_away_and_not_saved_up),
      BOTH(an_absence_earns_nothing_while_others_contend),
      BOTH(shares_hold_on_a_device_that_cannot_stop_a_command),
      BOTH(deadlines_that_can_be_met_are),
      BOTH(the_earlier_deadline_goes_first_and_not_the_shorter),
      cmocka_unit_test(a_process_has_one_share_however_many_queues),
      cmocka_unit_test(a_stream_of_brief_queues_leaves_a_steady_one_its_share),
      cmocka_unit_test(a_process_does_not_pay_for_the_time_that_it_was_stopped),
      cmocka_unit_test(a_stopped_process_holds_the_others_for_one_lease),
      cmocka_unit_test(a_window_counts_neither_brief_launches_nor_less_urgent_ones),
      cmocka_unit_test(the_heap_agrees_with_a_search_of_every_item),
  };

  cmocka_set_message_output(CM_OUTPUT_TAP);
  return cmocka_run_group_tests(cases, nullptr, nullptr);
}

}  // namespace
}  // namespace simulation

int main() { return simulation::run_cases(); }
