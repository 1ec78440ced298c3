/* Linked last, so that its case follows the scenarios. */
#include "trial.h"

static bool needs_no_scenario(const char *name) {
  static const char *const exempt[] = {/* They have no status of their own. */
                                       "keel_version", "keel_version_string", "keel_status_name", "keel_last_error",
                                       "keel_set_last_error", "keel_dtype_name", "keel_dtype_size",
                                       /* They need a vendor's library, which does not survive such treatment. */
                                       "keel_queue_adopt", "keel_group_adopt_mpi", "keel_group_adopt_mpi_fortran"};
  for (size_t i = 0; i < COUNT(exempt); ++i) {
    if (strcmp(name, exempt[i]) == 0) return true;
  }
  return false;
}

TEST(the_scenarios_make_every_call) {
  if (getenv("KEEL_TEST_FILTER")) skip_because("only some scenarios have run");
  const char *missed = "";
  for (const struct function *function = functions; function < functions + function_count; ++function) {
    if (!was_reached(function->name) && !needs_no_scenario(function->name)) {
      missed = case_text("%s %s", missed, function->name);
    }
  }
  assert_string_equal(missed, "");
}
