// Combining a value from each lane of a team or a group. Every lane gets the result, in the same order on any device.

#ifdef __OPENCL_VERSION__

// One lane does a team's whole tree, since a barrier for each level costs more on every kind of device.
#define DEFINE_TEAM_FOLD(name, Type, combine)                                      \
  DEVICE Type name(Work work, Type value) {                                        \
    LOCAL Type* const team = (LOCAL Type*)work.exchange + work.lane / TEAM * TEAM; \
    team[work.lane % TEAM] = value;                                                \
    sync();                                                                        \
    if (work.lane % TEAM == 0) {                                                   \
      for (int gap = TEAM / 2; gap > 0; gap /= 2) {                                \
        for (int i = 0; i < gap; ++i) team[i] = combine(team[i], team[i + gap]);   \
      }                                                                            \
    }                                                                              \
    sync();                                                                        \
    value = team[0];                                                               \
    sync();                                                                        \
    return value;                                                                  \
  }

#else

#define DEFINE_TEAM_FOLD(name, Type, combine)                                                   \
  DEVICE Type name(Work, Type value) {                                                          \
    UNROLL for (int gap = TEAM / 2; gap > 0; gap /= 2) {                                        \
      const Type other = __shfl_xor_sync(~0u, value, gap); /* A macro may evaluate it twice. */ \
      value = combine(value, other);                                                            \
    }                                                                                           \
    return value;                                                                               \
  }

#endif

// Defines team_NAME() and group_NAME(). `combine` is commutative, and the type is a number of 4 or 8 bytes.
#define DEFINE_FOLD(name, Type, combine)                                                 \
  DEFINE_TEAM_FOLD(team_##name, Type, combine)                                           \
  DEVICE Type group_##name(Work work, Type value) {                                      \
    value = team_##name(work, value);                                                    \
    if (LANES == TEAM) return value;                                                     \
    LOCAL Type* const teams = (LOCAL Type*)work.exchange;                                \
    if (work.lane % TEAM == 0) teams[work.lane / TEAM] = value;                          \
    sync();                                                                              \
    value = teams[0];                                                                    \
    for (int team = 1; team < LANES / TEAM; ++team) value = combine(value, teams[team]); \
    sync();                                                                              \
    return value;                                                                        \
  }

#define ADDED(a, b) ((a) + (b))
DEFINE_FOLD(sum, float, ADDED)
DEFINE_FOLD(max, float, fmax)  // It passes over NaN.
DEFINE_FOLD(total, i64, ADDED)
