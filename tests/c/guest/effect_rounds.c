/* usage: effect-rounds PLUGIN PLUGIN. They are those of examples/plugins, and bring Keel with them. */
#include <dlfcn.h>

#include "../../../examples/plugins/effect.h"
#include "../support/support.h"
#include "census.h"

enum { PLUGINS = 2, ROWS = 1 << 13 }; /* Enough to start threads. */

static char **paths;

int main(int argc, char **argv) {
  paths = argv + 1;
  return argc == PLUGINS + 1 ? run_cases(unload_library) : EXIT_FAILURE;
}

static void load_work_and_unload_both(void) {
  static float in[ROWS * EFFECT_WIDTH] = {1, 2, 3, 4}, out[ROWS * EFFECT_WIDTH];
  void *libraries[PLUGINS], *states[PLUGINS];
  const struct effect *effects[PLUGINS];
  for (int i = 0; i < PLUGINS; ++i) {
    libraries[i] = dlopen(paths[i], RTLD_NOW);
    if (!libraries[i]) fail_with("%s", dlerror());
    effects[i] = dlsym(libraries[i], "plugin_effect");
    states[i] = effects[i]->start();
    assert_non_null(states[i]);
  }
  for (int i = 0; i < PLUGINS; ++i) {
    out[0] = 0;
    assert_int_equal(effects[i]->process(states[i], in, out, ROWS), 0);
    assert_true(out[0] > 0);
    effects[i]->stop(states[i]);
    assert_int_equal(dlclose(libraries[i]), 0);
  }
}

TEST(a_thousand_rounds_of_both_plugins_leave_nothing) {
  assert_no_growth_over(1000, load_work_and_unload_both);
  assert_false(is_mapped("libkeel.so") || is_mapped("_effect.so"));
}
