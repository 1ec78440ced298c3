/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_PROFILE_H
#define KEEL_PROFILE_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
KEEL_API keel_status keel_statistics(keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_statistics_reset(void) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_create(const keel_attr *options, size_t option_count,
                                       keel_trace **out_trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_load(const char *folder, keel_trace **out_trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_warm_up(keel_trace *trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_start(keel_trace *trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_stop(keel_trace *trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_facts(keel_trace *trace, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_write(keel_trace *trace, const char *path) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_retain(keel_trace *trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_trace_release(keel_trace *trace) KEEL_NOEXCEPT;
KEEL_API keel_status keel_mark(const char *text) KEEL_NOEXCEPT;
KEEL_API keel_status keel_range_begin(const char *text) KEEL_NOEXCEPT;
KEEL_API keel_status keel_range_end(void) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_mark(keel_queue *queue, const char *text) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_range_begin(keel_queue *queue, const char *text) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_range_end(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_device_profiler_features(keel_device *device, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
