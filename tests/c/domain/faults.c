/*
 * Members that are killed or stopped, and scribbles on the board.
 *
 * KEEL_TEST_FAULTS=1000 makes each case a campaign of so many, which holds the survivor to 100 ms. That needs a machine
 * with nothing else to do. Without it, a few faults get a bound that a busy machine keeps too.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/shm.h>
#include <unistd.h>

#include "members.h"

enum { FEW_FAULTS = 6, BOARD_FILE_BYTES = 32, SEATS_BYTES = 4096 };

struct campaign {
  keel_queue *queue;
  keel_tensor *x;
  int count;
  bool timed;
  unsigned seed;
  int held; /* The faults after which the survivor waited out most of a lease. */
  int64_t longest_ns;
};

static struct campaign begin_campaign(void) {
  const char *wanted = getenv("KEEL_TEST_FAULTS");
  keel_device *host = join();
  return (struct campaign){.queue = new_queue(host, NONE),
                           .x = zeros(host, SHAPE(1 << 16)),
                           .count = wanted ? (int)strtol(wanted, NULL, 10) : FEW_FAULTS,
                           .timed = wanted != NULL,
                           .seed = 1};
}

static int64_t below(struct campaign *campaign, int64_t limit) { return rand_r(&campaign->seed) % limit; }

static void submit_work(const struct campaign *campaign) {
  assert_ok(keel_tensor_fill(campaign->x, 1, campaign->queue, NULL));
}

/* The survivor finishes what it had waiting, and then something new. */
static void time_recovery(struct campaign *campaign, int64_t fault_at) {
  for (int twice = 0; twice < 2; ++twice) {
    submit_work(campaign);
    assert_ok(keel_queue_synchronize(campaign->queue, PATIENCE));
  }
  const int64_t ns = now_ns() - fault_at;
  campaign->held += ns > 25 * A_MILLISECOND;
  if (ns > campaign->longest_ns) campaign->longest_ns = ns;
}

static void end_campaign(const struct campaign *campaign) {
  if (campaign->timed)
    fprintf(stderr, "# %d faults, of which %d held the survivor for over 25 ms, and the longest for %.1f ms\n",
            campaign->count, campaign->held, (double)campaign->longest_ns / A_MILLISECOND);
  assert_in_range(campaign->longest_ns, 0, (campaign->timed ? 100 : 2000) * A_MILLISECOND);
}

/* Half of the victims are caught at work, and the others anywhere in starting, joining, working and leaving. */
static void signal_urgent_members(int signal_number) {
  struct campaign campaign = begin_campaign();
  const int descriptors = descriptor_count();
  for (int fault = 0; fault < campaign.count; ++fault) {
    void *scope = open_scope();
    const bool restless = fault % 2 == 1;
    const struct member *victim = start_member("KEEL_PRIORITY=1", restless);
    if (!restless) await_commands(victim, 3);
    if (below(&campaign, 2)) submit_work(&campaign);
    pause_for(below(&campaign, 15 * A_MILLISECOND));
    const int64_t fault_at = now_ns();
    assert_int_equal(kill(victim->pid, signal_number), 0);
    time_recovery(&campaign, fault_at);
    if (signal_number == SIGSTOP) {
      kill(victim->pid, SIGCONT);
      await_commands(victim, 2);
    }
    close_scope(scope);
    time_recovery(&(struct campaign){.queue = campaign.queue, .x = campaign.x}, 0);
  }
  assert_int_equal(descriptor_count(), descriptors);
  assert_true(campaign.held > 0); /* Or the victims never had the device, and nothing has been shown. */
  end_campaign(&campaign);
}

TEST(a_killed_member_holds_the_others_up_briefly) { signal_urgent_members(SIGKILL); }

TEST(a_stopped_member_holds_the_others_up_briefly_and_can_go_on) { signal_urgent_members(SIGSTOP); }

static void fill_with_junk(struct campaign *campaign, volatile char *bytes, int64_t count) {
  const int64_t kind = below(campaign, 3), first = below(campaign, 2) * below(campaign, count);
  const int64_t end = below(campaign, 2) ? count : first + 1 + below(campaign, count - first);
  for (int64_t i = first; i < end; ++i) bytes[i] = (char)(kind == 0 ? 0 : kind == 1 ? -1 : below(campaign, 256));
}

static void scribble(struct campaign *campaign, int fault) {
  if (fault % 6 < 3) {
    char *memory = attach_board(board_segment());
    if (!memory) return; /* The members have yet to mend the file. */
    fill_with_junk(campaign, memory, SEATS_BYTES);
    shmdt(memory);
  } else if (fault % 6 == 3) {
    char header[BOARD_FILE_BYTES] = {0};
    fill_with_junk(campaign, header, sizeof header);
    const int file = open(board_path(), O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(file, header, sizeof header), sizeof header);
    close(file);
  } else if (fault % 6 == 4) {
    assert_true(truncate(board_path(), 0) == 0 || access(board_path(), F_OK) != 0);
  } else {
    unlink(board_path());
  }
}

TEST(a_scribble_holds_the_members_up_briefly_and_is_mended) {
  struct campaign campaign = begin_campaign();
  const struct member *equal = start_member("KEEL_PRIORITY=0", false);
  await_commands(equal, 3);
  for (int fault = 0; fault < campaign.count; ++fault) {
    void *scope = open_scope();
    submit_work(&campaign);
    pause_for(below(&campaign, 15 * A_MILLISECOND));
    const int64_t fault_at = now_ns();
    scribble(&campaign, fault);
    await_commands(equal, 2);
    time_recovery(&campaign, fault_at);
    close_scope(scope);
  }
  end_campaign(&campaign);

  /* The two can be found again, and are still on one board: one can keep the other from the device. */
  const keel_attr higher = int_attr("priority", 1);
  const int64_t start = now_ns();
  while (keel_domain_steer(DOMAIN, equal->pid, 0, &higher, 1, A_MOMENT) != KEEL_OK ||
         keel_queue_yield(campaign.queue, A_MOMENT) == KEEL_OK) {
    assert_in_range(now_ns() - start, 0, PATIENCE);
    pause_for(A_MILLISECOND);
  }
}
