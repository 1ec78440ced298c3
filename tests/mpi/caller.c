/*
 * Usage: caller SCENARIO [THREAD LEVEL]
 *
 * An MPI program that hands its communicators to Keel. Each rank prints the scenario's name when it has passed.
 */
/* The linter also reads this where no MPI is installed. */
#if __has_include(<mpi.h>)
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rank.h"

#define MOST_RANKS 16
/* More than the rounds that may be under way between two machines can hold. */
#define LONG_COUNT 400003
#define ROOM (3 * LONG_COUNT)

static keel_device *host;
static int rank, size, level;
static MPI_Request request;

/* MPICH's own waits never give up the core, which makes seven ranks on two very slow. */
static void finish(int code) {
  REQUIRE(code == MPI_SUCCESS);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) sched_yield();
}

static void mpi_barrier(void) { finish(MPI_Ibarrier(MPI_COMM_WORLD, &request)); }

static keel_group *adopt(MPI_Comm communicator, int64_t timeout_ns) {
  const keel_attr timeout = integer("timeout_ns", timeout_ns);
  keel_group *group = NULL;
  OK(keel_group_adopt_mpi(host, &communicator, &timeout, 1, PATIENCE, &group));
  return group;
}

/* How many calls Keel has made, other than those that MPI allows on any thread at any level. */
static int64_t mpi_calls(void) {
  keel_facts *all = NULL;
  const keel_attr *libraries = NULL, *symbols = NULL;
  size_t count = 0;
  OK(keel_statistics(&all));
  OK(keel_facts_entries(entry(all, "vendors")->handle, &libraries, &count));
  REQUIRE(count == 1);
  OK(keel_facts_entries(libraries[0].handle, &symbols, &count));
  int64_t calls = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!strstr("MPI_Initialized MPI_Finalized MPI_Query_thread MPI_Is_thread_main", symbols[i].name)) {
      calls += entry(symbols[i].handle, "count")->integer;
    }
  }
  keel_facts_release(all);
  return calls;
}

/* Groups that have the ranks of one communicator, and buffers for what they and it make of one input. */
static struct {
  keel_group *groups[3];
  int group_count;
  keel_queue *queue;
  int64_t input[ROOM], expected[ROOM], output[ROOM];
} trial;

static void compare(const char *name, const keel_attr *attrs, size_t attr_count, keel_dtype dtype, int64_t input_count,
                    int64_t output_count) {
  static int turn;
  const size_t bytes = (size_t)output_count * keel_dtype_size(dtype);
  for (int i = 0; i < trial.group_count; ++i) {
    memset(trial.output, 0xA5, bytes + 1);
    OK(run(trial.groups[i], name, attrs, attr_count, wrap(host, dtype, trial.input, input_count),
           wrap(host, dtype, trial.output, output_count), (turn + i) % 2 ? trial.queue : NULL));
    const bool same = memcmp(trial.output, trial.expected, bytes) == 0 && ((uint8_t *)trial.output)[bytes] == 0xA5;
    if (!same) fprintf(stderr, "%s of %ld %s in group %d\n", name, input_count, keel_dtype_name(dtype), i);
    REQUIRE(same);
  }
  ++turn;
}

/* Whole numbers from 1 to 9, or their negatives, so that sums and products are exact in any order. */
static void fill_input(keel_dtype dtype, int64_t count) {
  uint64_t state = (uint64_t)rank + 1;
  for (int64_t i = 0; i < count; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const int value = (int)((state >> 40U) % 9 + 1) * (state >> 63U ? -1 : 1);
    if (dtype == KEEL_F32) ((float *)trial.input)[i] = (float)value;
    if (dtype == KEEL_F64) ((double *)trial.input)[i] = value;
    if (dtype == KEEL_I32) ((int32_t *)trial.input)[i] = value;
    if (dtype == KEEL_I64) trial.input[i] = value;
  }
}

static keel_attr per_rank(const char *name, const int *values, int count, int64_t *room) {
  for (int i = 0; i < count; ++i) room[i] = values[i];
  return (keel_attr){.name = name, .kind = KEEL_ATTR_INTS, .ints = room, .count = (size_t)count};
}

static void compare_collectives(MPI_Comm comm, int count, int variant) {
  const keel_dtype dtype = (keel_dtype[]){KEEL_F32, KEEL_F64, KEEL_I32, KEEL_I64}[variant % 4];
  const MPI_Datatype type = (MPI_Datatype[]){MPI_FLOAT, MPI_DOUBLE, MPI_INT32_T, MPI_INT64_T}[variant % 4];
  const MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[variant % 4];
  const char *const op_name = (const char *[]){"sum", "prod", "min", "max"}[variant % 4];
  keel_attr attrs[2] = {{.name = "op", .kind = KEEL_ATTR_TEXT, .text = op_name}};
  int own = 0, ranks = 0;
  MPI_Comm_rank(comm, &own);
  MPI_Comm_size(comm, &ranks);
  for (int i = 0; i < trial.group_count; ++i) {
    REQUIRE(fact(trial.groups[i], "rank") == own && fact(trial.groups[i], "size") == ranks);
    OK(keel_group_barrier(trial.groups[i], NULL, NULL));
  }
  const int part = (count + ranks - 1) / ranks, whole = part * ranks;
  void *const in = trial.input, *const out = trial.expected;
  fill_input(dtype, INT64_C(2) * whole);

  finish(MPI_Iallreduce(in, out, count, type, op, comm, &request));
  compare("all_reduce", attrs, 1, dtype, count, count);
  finish(MPI_Ireduce_scatter_block(in, out, part, type, op, comm, &request));
  compare("reduce_scatter", attrs, 1, dtype, whole, part);
  finish(MPI_Iallgather(in, part, type, out, part, type, comm, &request));
  compare("all_gather", NULL, 0, dtype, part, whole);
  finish(MPI_Ialltoall(in, part, type, out, part, type, comm, &request));
  compare("all_to_all", NULL, 0, dtype, whole, whole);

  /* Unequal parts are empty, of the usual size, or of twice that. */
  int shares[MOST_RANKS], sent[MOST_RANKS], received[MOST_RANKS];
  int shared = 0, sent_at[MOST_RANKS + 1] = {0}, received_at[MOST_RANKS + 1] = {0};
  int64_t room[2][MOST_RANKS];
  for (int other = 0; other < ranks; ++other) {
    shared += shares[other] = (other + 2) % 3 * part;
    sent_at[other + 1] = sent_at[other] + (sent[other] = (own + 2 * other + 1) % 3 * part);
    received_at[other + 1] = received_at[other] + (received[other] = (other + 2 * own + 1) % 3 * part);
  }
  finish(MPI_Ireduce_scatter(in, out, shares, type, op, comm, &request));
  attrs[1] = per_rank("counts", shares, ranks, room[0]);
  compare("reduce_scatter_v", attrs, 2, dtype, shared, (int64_t)((own + 2) % 3) * part);
  finish(MPI_Ialltoallv(in, sent, sent_at, type, out, received, received_at, type, comm, &request));
  attrs[0] = per_rank("send_counts", sent, ranks, room[0]);
  attrs[1] = per_rank("recv_counts", received, ranks, room[1]);
  compare("all_to_all", attrs, 2, dtype, sent_at[ranks], received_at[ranks]);

  attrs[0] = integer("root", (variant + 1) % ranks);
  memcpy(out, in, (size_t)count * keel_dtype_size(dtype));
  finish(MPI_Ibcast(out, count, type, (int)attrs[0].integer, comm, &request));
  compare("broadcast", attrs, 1, dtype, count, count);
}

/* The parts are compared after their parents have gone. */
static void compare_all(void) {
  static const int counts[] = {LONG_COUNT, 4099, 1, 67, 0};
  OK(keel_queue_create(host, NULL, 0, &trial.queue));
  for (int i = 0; i < (int)(sizeof counts / sizeof *counts); ++i) compare_collectives(MPI_COMM_WORLD, counts[i], i);

  const bool left_out = size > 4 && rank == 2;
  const int color = rank % 3 == 1;
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, left_out ? MPI_UNDEFINED : color, -rank, &part);
  for (int i = 0; i < trial.group_count; ++i) {
    keel_group *parent = trial.groups[i];
    OK(keel_group_split(parent, left_out ? KEEL_NO_COLOR : color, -rank, &trial.groups[i]));
    REQUIRE(left_out == (trial.groups[i] == NULL));
    keel_group_release(parent);
  }
  if (!left_out) {
    compare_collectives(part, 4099, 0);
    for (int i = 0; i < trial.group_count; ++i) keel_group_release(trial.groups[i]);
    trial.group_count = 1;
    OK(keel_group_adopt_mpi_fortran(host, MPI_Comm_c2f(part), NULL, 0, PATIENCE, &trial.groups[0]));
    compare_collectives(part, 67, 1);
    keel_group_release(trial.groups[0]);
    MPI_Comm_free(&part);
  }
  keel_queue_release(trial.queue);
}

/* Even ranks are on one machine, and odd ones on another. */
static void check_two_machines(keel_group *group) {
  keel_group *machine = NULL;
  const int64_t neighbours = (size + 1 - rank % 2) / 2;
  REQUIRE(fact(group, "machines") == 2 && fact(group, "machine") == rank % 2);
  REQUIRE(fact(group, "machine_rank") == rank / 2 && fact(group, "machine_size") == neighbours);
  OK(keel_group_split_by_machine(group, &machine));
  REQUIRE(fact(machine, "machines") == 1 && fact(machine, "rank") == rank / 2);

  int64_t total = rank, calls = mpi_calls();
  OK(sum(host, machine, &total, 1, NULL));
  REQUIRE(total == neighbours * (neighbours - 1 + rank % 2) && mpi_calls() == calls);
  keel_group_release(machine);

  /* A barrier's letter goes to each rank of the other machine, and to none of this one. */
  keel_facts *all = NULL;
  OK(keel_statistics_reset());
  OK(keel_group_barrier(group, NULL, NULL));
  OK(keel_statistics(&all));
  const keel_attr *library = NULL;
  size_t count = 0;
  OK(keel_facts_entries(entry(all, "vendors")->handle, &library, &count));
  REQUIRE(entry(entry(library->handle, "MPI_Isend")->handle, "count")->integer == size - neighbours);
  keel_facts_release(all);
}

static void results(void) {
  trial.groups[trial.group_count++] = adopt(MPI_COMM_WORLD, PATIENCE);
  REQUIRE(fact(trial.groups[0], "machines") == 1);
  pretend_machine(rank % 2);
  trial.groups[trial.group_count++] = adopt(MPI_COMM_WORLD, PATIENCE);
  check_two_machines(trial.groups[1]);
  pretend_machine(rank);
  trial.groups[trial.group_count++] = adopt(MPI_COMM_WORLD, PATIENCE);
  REQUIRE(fact(trial.groups[2], "machines") == size);
  compare_all();
}

static void namespaces(void) {
  trial.groups[trial.group_count++] = adopt(MPI_COMM_WORLD, PATIENCE);
  check_two_machines(trial.groups[0]);
  compare_all();
#ifdef MPICH
  /* Over TCP, MPICH 4.0 often hangs in MPI_Finalize(), in any program. So this status says that all have passed. */
  mpi_barrier();
  if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 42);
  for (int found = 0;; usleep(1000)) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
#endif
}

static void check_sum(keel_group *group, keel_queue *queue) {
  int64_t total = rank + 1;
  OK(sum(host, group, &total, 1, queue));
  REQUIRE(total == size * (size + 1) / 2);
}

static keel_status try_adopting(MPI_Comm communicator, int64_t timeout_ns) {
  keel_group *group = NULL;
  const keel_status status = keel_group_adopt_mpi(host, &communicator, NULL, 0, timeout_ns, &group);
  keel_group_release(group);
  return status;
}

static keel_group *near_survivor, *far_survivor, *failed_survivor;

static void before_mpi(void) {
  int initialised = 1;
  FAILS(try_adopting(MPI_COMM_WORLD, PATIENCE), KEEL_INVALID_STATE, "MPI has not been initialised");
  MPI_Initialized(&initialised);
  REQUIRE(!initialised);
}

static void refusals(void) {
  keel_group *group = NULL;
  MPI_Comm inter;
  FAILS(try_adopting(MPI_COMM_NULL, PATIENCE), KEEL_INVALID_ARGUMENT, "MPI_COMM_NULL");
  FAILS(keel_group_adopt_mpi_fortran(host, 12345, NULL, 0, PATIENCE, &group), KEEL_INVALID_ARGUMENT,
        "live communicator");
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &inter);
  FAILS(try_adopting(inter, PATIENCE), KEEL_INVALID_ARGUMENT, "intercommunicator");
  MPI_Comm_free(&inter);

  int go = 0;
  if (rank == 0) FAILS(try_adopting(MPI_COMM_WORLD, SECOND / 20), KEEL_TIMEOUT, "has not come");
  rank == 0 ? MPI_Send(&go, 1, MPI_INT, 1, 0, MPI_COMM_WORLD)
            : MPI_Recv(&go, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  OK(try_adopting(MPI_COMM_WORLD, PATIENCE));
}

static void *sum_often(void *group) {
  for (int i = 0; i < 50; ++i) check_sum(group, NULL);
  keel_group_release(group);
  return NULL;
}

static void check_parts_at_once(keel_group *group) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) {
    keel_group *part = NULL;
    OK(keel_group_split(group, 0, rank, &part));
    REQUIRE(pthread_create(&threads[i], NULL, sum_often, part) == 0);
  }
  for (int i = 0; i < 50; ++i) mpi_barrier();
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

static void check_forked_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    OK(keel_device_open("host", NULL, 0, &host));
    FAILS(try_adopting(MPI_COMM_WORLD, PATIENCE), KEEL_INVALID_STATE, "MPI does not work in a process that was forked");
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* For two ranks. */
static void manners(void) {
  refusals();
  int letter = -1, arrived = 1;
  MPI_Request own_receive;
  MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &own_receive);

  OK(keel_group_world(host, NULL, 0, PATIENCE, &near_survivor));
  const int64_t calls = mpi_calls();
  check_sum(near_survivor, NULL);
  REQUIRE(calls > 0 && mpi_calls() == calls);

  pretend_machine(rank);
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  far_survivor = adopt(copy, PATIENCE);
  MPI_Comm_free(&copy);
  /* MPI reuses what a communicator frees, and must not hand an old group's last letters to a new one. */
  for (int i = 0; i < 20; ++i) {
    keel_group *group = adopt(MPI_COMM_WORLD, PATIENCE);
    check_sum(group, NULL);
    keel_group_release(group);
  }
  check_parts_at_once(far_survivor);
  check_forked_child();
  check_sum(far_survivor, NULL);
  failed_survivor = adopt(MPI_COMM_WORLD, SECOND / 100);
  if (rank == 0) FAILS(keel_group_barrier(failed_survivor, NULL, NULL), KEEL_PEER_LOST, "rank 1 did not come");

  MPI_Test(&own_receive, &arrived, MPI_STATUS_IGNORE);
  mpi_barrier();
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&own_receive, MPI_STATUS_IGNORE);
  REQUIRE(!arrived && letter == 1 - rank);
  for (int i = 0; i < 2; ++i) {
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(i ? MPI_COMM_SELF : MPI_COMM_WORLD, &handler);
    REQUIRE(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
  }
}

static void after_mpi(void) {
  check_sum(near_survivor, NULL);
  FAILS(keel_group_barrier(far_survivor, NULL, NULL), KEEL_INVALID_STATE, "MPI has been finalised");
  FAILS(try_adopting(MPI_COMM_WORLD, PATIENCE), KEEL_INVALID_STATE, "MPI has been finalised");
  keel_group_release(near_survivor);
  keel_group_release(far_survivor);
  keel_group_release(failed_survivor);
}

static void *on_another_thread(void *spare) {
  const int64_t calls = mpi_calls();
  keel_queue *queue = NULL;
  OK(keel_queue_create(host, NULL, 0, &queue));
  check_sum(near_survivor, NULL);
  check_sum(near_survivor, queue);
  keel_queue_release(queue);
  if (level == MPI_THREAD_SERIALIZED) {
    check_sum(far_survivor, NULL);
    keel_group_release(spare);
    return NULL;
  }
  FAILS(try_adopting(MPI_COMM_WORLD, PATIENCE), KEEL_INVALID_STATE, "only the thread that initialised MPI");
  if (rank == 0) FAILS(keel_group_barrier(far_survivor, NULL, NULL), KEEL_INVALID_STATE, "only the thread that");
  keel_group_release(spare);
  REQUIRE(mpi_calls() == calls);
  return NULL;
}

static keel_status in_a_callback(void *group, keel_status status) {
  const int64_t calls = mpi_calls();
  keel_group_release(group);
  REQUIRE(mpi_calls() == calls);
  return status;
}

/* For two ranks, below MPI_THREAD_MULTIPLE. */
static void threads(void) {
  static int64_t values[LONG_COUNT];
  near_survivor = adopt(MPI_COMM_WORLD, PATIENCE);
  pretend_machine(rank);
  far_survivor = adopt(MPI_COMM_WORLD, PATIENCE);
  keel_queue *queue = NULL;
  OK(keel_queue_create(host, NULL, 0, &queue));
  FAILS(keel_group_barrier(far_survivor, queue, NULL), KEEL_INVALID_STATE, "MPI_THREAD_MULTIPLE");
  OK(keel_queue_callback(queue, in_a_callback, adopt(MPI_COMM_WORLD, PATIENCE), NULL));
  OK(keel_queue_synchronize(queue, PATIENCE));

  /* A direct call that has to sleep goes on in its own thread, though there are workers and they have work. */
  keel_tensor *other_work = NULL;
  OK(keel_tensor_create(host, KEEL_F32, &(int64_t){LONG_COUNT}, 1, NULL, 0, &other_work));
  for (int i = 0; i < 6; ++i) {
    if (i % 2 == rank) usleep(5000);
    for (int j = 0; j < 20; ++j) OK(keel_tensor_fill(other_work, j, queue, NULL));
    values[LONG_COUNT - 1] = rank + 1;
    OK(sum(host, far_survivor, values, LONG_COUNT, NULL));
    REQUIRE(values[LONG_COUNT - 1] == 3);
  }
  keel_tensor_release(other_work);
  keel_queue_release(queue);

  pthread_t other;
  REQUIRE(pthread_create(&other, NULL, on_another_thread, adopt(MPI_COMM_WORLD, PATIENCE)) == 0);
  pthread_join(other, NULL);
  if (level < MPI_THREAD_SERIALIZED && rank == 1) {
    FAILS(keel_group_barrier(far_survivor, NULL, NULL), KEEL_PEER_LOST, "rank 0 failed: only the thread that");
  }
  keel_group_release(near_survivor);
  keel_group_release(far_survivor);
}

/* Nobody leaves before all have heard, so that leaving is not what they hear. */
static void release_together(keel_group *group) {
  mpi_barrier();
  keel_group_release(group);
}

/* For four ranks, of which 0 and 1 are on one machine and 2 and 3 on another. */
static void faults(void) {
  static int64_t values[LONG_COUNT];
  pretend_machine(rank / 2);
  keel_group *group = adopt(MPI_COMM_WORLD, PATIENCE);
  FAILS(sum(host, group, values, LONG_COUNT - (rank == 3), NULL), KEEL_INVALID_ARGUMENT, "rank 3");
  REQUIRE(strstr(keel_last_error(), "400002") && strstr(keel_last_error(), "400003"));
  release_together(group);

  /* Rank 0 has sent its letter when it gives up, so the other machine is waiting for that of rank 1 alone. */
  group = adopt(MPI_COMM_WORLD, rank == 0 ? SECOND / 20 : PATIENCE);
  while (rank == 1 && !fact(group, "failed")) usleep(1000);
  FAILS(keel_group_barrier(group, NULL, NULL), KEEL_PEER_LOST, "did not come to barrier within 0.05 s");
  release_together(group);

  group = adopt(MPI_COMM_WORLD, SECOND / 4);
  if (rank != 3) FAILS(keel_group_barrier(group, NULL, NULL), KEEL_PEER_LOST, "rank 3 did not come");
  release_together(group);

  group = adopt(MPI_COMM_WORLD, PATIENCE);
  mpi_barrier();
  if (rank == 2) OK(keel_group_abort(group, "no more input"));
  FAILS(sum(host, group, values, LONG_COUNT, NULL), KEEL_PEER_LOST, "rank 2 aborted: no more input");
  release_together(group);

  group = adopt(MPI_COMM_WORLD, PATIENCE);
  mpi_barrier();
  if (rank != 1) FAILS(keel_group_barrier(group, NULL, NULL), KEEL_PEER_CLOSED, "rank 1 has left");
  keel_group_release(group);

  group = adopt(MPI_COMM_WORLD, PATIENCE);
  check_sum(group, NULL);
  keel_group_release(group);
}

/* Rank 2 never comes, and rank 1 gives up after it has sent its letter. */
static void hear_while_awaiting_another(void) {
  keel_group *group = adopt(MPI_COMM_WORLD, rank == 1 ? SECOND / 20 : PATIENCE);
  if (rank != 2) FAILS(keel_group_barrier(group, NULL, NULL), KEEL_PEER_LOST, "barrier within 0.05 s");
  release_together(group);

  keel_queue *queue = NULL;
  group = adopt(MPI_COMM_WORLD, PATIENCE);
  OK(keel_queue_create(host, NULL, 0, &queue));
  if (rank != 2) OK(keel_group_barrier(group, queue, NULL));
  mpi_barrier();
  if (rank == 1) {
    REQUIRE(keel_queue_synchronize(queue, SECOND / 20) == KEEL_TIMEOUT);
    OK(keel_group_abort(group, "no more input"));
  }
  if (rank != 2) FAILS(keel_queue_synchronize(queue, PATIENCE), KEEL_PEER_LOST, "rank 1 aborted: no more input");
  keel_queue_release(queue);
  release_together(group);
}

/* The others have sent their letters and gone when the root comes. MPI sends a short message without its receiver. */
static void broadcast_late(int64_t count, bool can_finish) {
  keel_group *group = adopt(MPI_COMM_WORLD, rank == 0 ? PATIENCE : SECOND / 20);
  const keel_attr root = integer("root", 0);
  if (rank == 0) mpi_barrier();
  const keel_status status = run(group, "broadcast", &root, 1, wrap(host, KEEL_I64, trial.input, count),
                                 wrap(host, KEEL_I64, trial.output, count), NULL);
  if (rank == 0 && can_finish) {
    OK(status);
    FAILS(keel_group_barrier(group, NULL, NULL), KEEL_PEER_LOST, "broadcast within 0.05 s");
  } else {
    FAILS(status, KEEL_PEER_LOST, "broadcast within 0.05 s");
  }
  keel_group_release(group);
  if (rank != 0) mpi_barrier();
  mpi_barrier();
}

/* Rank 2 has no descriptor for the part's memory, so it can tell the others only through the whole. */
static void hear_while_splitting(void) {
  keel_group *group = adopt(MPI_COMM_WORLD, PATIENCE), *part = NULL;
  struct rlimit files;
  const int first_free = dup(STDERR_FILENO);
  REQUIRE(first_free >= 0 && close(first_free) == 0 && getrlimit(RLIMIT_NOFILE, &files) == 0);
  if (rank == 2) REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free, files.rlim_max}) == 0);
  const keel_status status = keel_group_split(group, 0, rank, &part);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0 && status != KEEL_OK);
  if (rank != 2) FAILS(status, KEEL_PEER_LOST, "rank 2 failed");
  release_together(group);
}

/* For three ranks on a machine each. None of the waits is for a letter of the group from the rank that fails. */
static void alarms(void) {
  const double start = MPI_Wtime();
  pretend_machine(rank);
  hear_while_awaiting_another();
  broadcast_late(1, true);
  broadcast_late(25000, false);
  hear_while_splitting();
  REQUIRE((MPI_Wtime() - start) * SECOND < PATIENCE); /* No wait was left to its timeout. */
}

/* Gives the bytes that the heap then holds. */
static size_t split_and_release(keel_group *group, int times) {
  for (keel_group *part = NULL; times > 0; --times) {
    OK(keel_group_split(group, 0, rank, &part));
    keel_group_release(part);
  }
  return mallinfo2().uordblks;
}

/* A farewell that is left waiting in MPI takes more than 512 bytes. */
static void splits(void) {
  enum { TIMES = 1000 };
  pretend_machine(rank);
  keel_group *group = adopt(MPI_COMM_WORLD, PATIENCE);
  const size_t before = split_and_release(group, 100), after = split_and_release(group, TIMES);
  REQUIRE(after < before + (size_t)TIMES * 256);
  check_sum(group, NULL);
  keel_group_release(group);
}

static const struct {
  const char *name;
  void (*before)(void), (*during)(void), (*after)(void);
} scenarios[] = {
    {"results", NULL, results, NULL},
    {"namespaces", NULL, namespaces, NULL},
    {"manners", before_mpi, manners, after_mpi},
    {"threads", NULL, threads, NULL},
    {"faults", NULL, faults, NULL},
    {"alarms", NULL, alarms, NULL},
    {"splits", NULL, splits, NULL},
};

int main(int argc, char **argv) {
  size_t chosen = 0;
  while (argc < 2 || strcmp(scenarios[chosen].name, argv[1]) != 0) {
    REQUIRE(++chosen < sizeof scenarios / sizeof *scenarios);
  }
  const int wanted = argc < 3                           ? MPI_THREAD_MULTIPLE
                     : strcmp(argv[2], "single") == 0   ? MPI_THREAD_SINGLE
                     : strcmp(argv[2], "funneled") == 0 ? MPI_THREAD_FUNNELED
                                                        : MPI_THREAD_SERIALIZED;
  const keel_attr two_threads = integer("threads", 2);
  OK(keel_device_open("host", &two_threads, 1, &host));
  if (scenarios[chosen].before) scenarios[chosen].before();
  MPI_Init_thread(NULL, NULL, wanted, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  REQUIRE(level == wanted && size <= MOST_RANKS);
  scenarios[chosen].during();
  REQUIRE(MPI_Finalize() == MPI_SUCCESS);
  if (scenarios[chosen].after) scenarios[chosen].after();
  keel_device_release(host);
  dprintf(STDOUT_FILENO, "%s\n", argv[1]);
  return EXIT_SUCCESS;
}
#endif
