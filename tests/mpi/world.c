/*
 * Usage: world [meet | die | fail | absent] [RANKS TO A MACHINE]
 *
 * A program that knows nothing of MPI. Each rank prints "RANK of SIZE on MACHINES by TRANSPORT: SUM OF RANKS + 1".
 * Rank 1 may then die or fail, or be absent from the start, and the others print what they hear.
 */
#include <signal.h>

#include "rank.h"

static void own_handler(int signal) { _exit(signal); }

static void say_error(keel_status status) { printf("%s: %s\n", keel_status_name(status), keel_last_error()); }

static int launched_as(void) {
  const char *rank = getenv("PMI_RANK");
  if (!rank) rank = getenv("OMPI_COMM_WORLD_RANK");
  if (!rank) rank = getenv("KEEL_RANK");
  return rank ? atoi(rank) : 0;
}

int main(int argc, char **argv) {
  static const int watched[] = {SIGHUP, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGUSR1, SIGINT, SIGTERM};
  const char *plot = argc > 1 ? argv[1] : "meet";
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc > 2) pretend_machine(launched_as() / atoi(argv[2]));
  for (size_t i = 0; i < sizeof watched / sizeof *watched; ++i) signal(watched[i], own_handler);

  keel_device *host = NULL;
  keel_group *world = NULL;
  OK(keel_device_open("host", NULL, 0, &host));
  if (strcmp(plot, "absent") == 0) {
    if (launched_as() == 1) sleep(1);
    if (launched_as() == 0) say_error(keel_group_world(host, NULL, 0, SECOND / 10, &world));
  }
  const keel_status status = keel_group_world(host, NULL, 0, PATIENCE, &world);
  if (status != KEEL_OK) return say_error(status), EXIT_FAILURE;
  for (size_t i = 0; i < sizeof watched / sizeof *watched; ++i) REQUIRE(signal(watched[i], SIG_DFL) == own_handler);

  const int64_t rank = fact(world, "rank");
  int64_t total = rank + 1;
  keel_queue *queue = NULL;
  keel_facts *facts = NULL;
  OK(keel_queue_create(host, NULL, 0, &queue));
  OK(sum(host, world, &total, 1, queue));
  OK(keel_group_facts(world, &facts));
  printf("%ld of %ld on %ld by '%s': %ld\n", rank, fact(world, "size"), fact(world, "machines"),
         entry(facts, "transport")->text, total);
  keel_facts_release(facts);

  if (strcmp(plot, "die") == 0 || strcmp(plot, "fail") == 0) {
    keel_status heard = keel_group_barrier(world, NULL, NULL);
    if (rank == 1 && strcmp(plot, "die") == 0) raise(SIGKILL);
    if (rank == 1) return 3;
    if (heard == KEEL_OK) heard = keel_group_barrier(world, NULL, NULL);
    return say_error(heard), EXIT_FAILURE;
  }
  keel_queue_release(queue);
  keel_group_release(world);
  keel_device_release(host);
  return EXIT_SUCCESS;
}
