// The MPI library that this plugin was built for, reached through Keel's loader.
#pragma once

#include <keel/driver_services.h>
#include <mpi.h>

#include <type_traits>

#include "base/services.h"

#ifdef OPEN_MPI
#define KEEL_MPI_TITLE "Open MPI"
#define KEEL_MPI_OWN_SYMBOLS(X) X(MPI_Comm_f2c)
#else
#define KEEL_MPI_TITLE "MPICH"
#define KEEL_MPI_OWN_SYMBOLS(X)
#endif

#define KEEL_MPI_SYMBOLS(X)    \
  KEEL_MPI_OWN_SYMBOLS(X)      \
  X(MPI_Cancel)                \
  X(MPI_Comm_create_keyval)    \
  X(MPI_Comm_free)             \
  X(MPI_Comm_get_errhandler)   \
  X(MPI_Comm_idup)             \
  X(MPI_Comm_rank)             \
  X(MPI_Comm_set_attr)         \
  X(MPI_Comm_set_errhandler)   \
  X(MPI_Comm_size)             \
  X(MPI_Comm_test_inter)       \
  X(MPI_Errhandler_free)       \
  X(MPI_Error_string)          \
  X(MPI_Finalize)              \
  X(MPI_Finalized)             \
  X(MPI_Get_count)             \
  X(MPI_Init_thread)           \
  X(MPI_Initialized)           \
  X(MPI_Iprobe)                \
  X(MPI_Irecv)                 \
  X(MPI_Ireduce_scatter_block) \
  X(MPI_Is_thread_main)        \
  X(MPI_Isend)                 \
  X(MPI_Query_thread)          \
  X(MPI_Test)                  \
  X(MPI_Test_cancelled)

#define KEEL_MPI(name, ...) \
  ::keel::mpi::call(::keel::mpi::Symbol::name, ::keel::mpi::functions.name __VA_OPT__(, ) __VA_ARGS__)
// Throws unless the call succeeds.
#define KEEL_MPI_CHECKED(name, ...) ::keel::mpi::check(#name, KEEL_MPI(name, __VA_ARGS__))

namespace keel::mpi {

struct Functions {
#define KEEL_AS_POINTER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): it is a declarator.
  KEEL_MPI_SYMBOLS(KEEL_AS_POINTER)
#undef KEEL_AS_POINTER
};

enum class Symbol : uint8_t {
#define KEEL_AS_INDEX(name) name,
  KEEL_MPI_SYMBOLS(KEEL_AS_INDEX)
#undef KEEL_AS_INDEX
};

// MPI_COMM_WORLD and its like, which in Open MPI are addresses in the library.
struct Constants {
  MPI_Comm world;
  MPI_Comm self;
  MPI_Comm no_communicator;
  MPI_Datatype byte;
  MPI_Datatype int64;
  MPI_Op sum;
  MPI_Errhandler errors_return;
};

extern keel_library* library;
extern Functions functions;
extern Constants constants;

// A KEEL_FIT_ value.
int32_t fit();

// These two prefer a copy that the program has loaded, and fail with KEEL_UNAVAILABLE.
void locate_library();
// Sets `functions` and `constants`. Calls do not overlap.
void load_library();

// Initialises MPI unless the program has, and then finalises it at exit. Fails with KEEL_TIMEOUT, and may be repeated.
void initialise(int64_t timeout_ns);

bool is_initialised();
bool is_finalised();

MPI_Comm from_fortran(int32_t handle);

template <class Result, class... Parameters>
Result call(Symbol symbol, Result (*function)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  const int64_t started_ns = services->now_ns();
  const Result result = function(arguments...);
  bool failed = false;
  if constexpr (std::is_same_v<Result, int>) failed = result != MPI_SUCCESS;
  services->library_called(library, static_cast<size_t>(symbol), started_ns, failed ? 1 : 0);
  return result;
}

void check(const char* name, int code, keel_status status = KEEL_IO_ERROR);

}  // namespace keel::mpi
