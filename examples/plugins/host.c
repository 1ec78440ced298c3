/*
 * A program that has never heard of Keel. It loads the plugins that are named, has them all work at once, and unloads
 * them.
 *
 * usage: host PLUGIN...
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "effect.h"

enum { MOST_PLUGINS = 16, ROWS = 1 << 15, FRAMES = 10 };

struct plugin {
  void *library;
  const struct effect *effect;
  void *state;
  pthread_t thread;
  int failed;
  float out[ROWS * EFFECT_WIDTH];
};

static float frame[ROWS * EFFECT_WIDTH];
static struct plugin plugins[MOST_PLUGINS];

static void give_up(const char *reason) {
  fprintf(stderr, "host: %s\n", reason);
  exit(EXIT_FAILURE);
}

static void load(struct plugin *plugin, const char *path) {
  plugin->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  plugin->effect = plugin->library ? dlsym(plugin->library, "plugin_effect") : NULL;
  if (!plugin->effect) give_up(dlerror());
  plugin->state = plugin->effect->start();
  if (!plugin->state) give_up("a plugin did not start");
}

static void *play(void *argument) {
  struct plugin *plugin = argument;
  for (int i = 0; i < FRAMES && !plugin->failed; ++i) {
    plugin->failed = plugin->effect->process(plugin->state, frame, plugin->out, ROWS);
  }
  return NULL;
}

int main(int argc, char **argv) {
  const int count = argc - 1;
  if (count < 1 || count > MOST_PLUGINS) give_up("name 1 to 16 plugins");
  for (int i = 0; i < ROWS * EFFECT_WIDTH; ++i) frame[i] = (float)(i % EFFECT_WIDTH + 1);

  for (int i = 0; i < count; ++i) load(&plugins[i], argv[i + 1]);
  for (int i = 0; i < count; ++i) {
    if (pthread_create(&plugins[i].thread, NULL, play, &plugins[i]) != 0) give_up("cannot start a thread");
  }
  /* Each is unloaded while those after it may still be working. */
  for (struct plugin *plugin = plugins; plugin < plugins + count; ++plugin) {
    pthread_join(plugin->thread, NULL);
    if (plugin->failed) give_up("a plugin failed");
    printf("%s: %.4f %.4f %.4f %.4f\n", plugin->effect->name, plugin->out[0], plugin->out[1], plugin->out[2],
           plugin->out[3]);
    plugin->effect->stop(plugin->state);
    dlclose(plugin->library);
  }
  return 0;
}
