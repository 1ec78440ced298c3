/* What the measuring loop needs from a way to pass messages between two ranks. A failure ends the program. */
#ifndef BENCH_LINK_ENGINE_H
#define BENCH_LINK_ENGINE_H

#include <stddef.h>

/* The most unfinished requests. Each has a slot below this. */
#define ENGINE_SLOTS 64

/* `arguments` are the program's from the second on, and end with NULL. Gives this process's rank, 0 or 1. */
int engine_open(char **arguments);
/* Page-aligned memory for messages, which lasts until the end. */
void *engine_allocate(size_t bytes);
void engine_send(int slot, void *data, size_t bytes);
void engine_receive(int slot, void *data, size_t bytes);
void engine_wait(int slot);
void engine_close(void);

#endif
