/* msprof, whose double writes down what it is told. */
#include "ascend.h"

static const char *profile(bool warm_up) {
  const char *folder = temporary_folder();
  set_setting("KEEL_ASCEND_PROFILE", folder);
  keel_queue *queue = new_queue(open_npu(1), NONE);
  keel_trace *trace = NULL;
  assert_ok(keel_trace_create(NONE, &trace));
  keep_trace(trace);
  if (warm_up) assert_ok(keel_trace_warm_up(trace));
  assert_ok(keel_trace_start(trace));
  assert_ok(keel_range_begin("step"));
  assert_ok(keel_queue_mark(queue, case_text("%0126dé", 0)));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_ok(keel_range_end());
  assert_ok(keel_trace_stop(trace));
  assert_ok(keel_mark("too late"));
  return read_file(case_text("%s/msprof.txt", folder), NULL);
}

TEST(a_trace_takes_msprof_through_its_steps_in_order) {
  set_setting("KEEL_ASCEND_PROFILE_METRICS", "pipes");
  set_setting("KEEL_ASCEND_PROFILE_STORAGE", "200MB");
  assert_string_equal(
      profile(true),
      case_text("init\nset 1 200MB\nwarm up device 1 metrics 1\nstart device 1 metrics 1\ndevice callback\n"
                "mark begin step\nmark %0126d\nmark end\nstop device 1 metrics 1\nfinalize\n",
                0));
}

TEST(msprof_records_without_its_optional_calls) {
  omit("aclprofWarmup,aclprofSetConfig,aclprofMarkEx,aclprofRegisterDeviceCallback");
  assert_string_equal(profile(true), "init\nstart device 1\nstop device 1\nfinalize\n");
}

TEST(a_trace_outlives_an_msprof_that_will_not_start) {
  cann_double_fail("aclprofStart", ACL_ERROR_RT_INTERNAL_ERROR, 0, 1);
  assert_string_equal(profile(false), "init\nfinalize\n");
}

static void assert_features(int64_t version, const char *names) {
  keel_facts *facts = NULL;
  assert_ok(keel_device_profiler_features(open_npu(0), &facts));
  assert_int_equal(int_fact(keep_facts(facts), "msprof_features_version"), version);
  assert_int_equal(int_fact(facts, "vendor_profiler"), 1);
  assert_string_equal(text_fact(facts, "msprof_features"), names);
}

TEST(features_come_from_the_first_version_if_the_second_fails) {
  assert_features(2, "ATTR AICORE_SHAPE MemoryAccess");
  cann_double_fail("aclprofGetSupportedFeaturesV2", ACL_ERROR_FEATURE_UNSUPPORTED, 0, 1);
  assert_features(1, "ATTR AICORE_SHAPE");
}

TEST(features_come_from_the_first_version_if_the_second_is_missing) {
  omit("aclprofGetSupportedFeaturesV2");
  assert_features(1, "ATTR AICORE_SHAPE");
}
