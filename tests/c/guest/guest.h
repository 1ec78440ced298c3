/* Keel as a guest in someone else's process. These are the pieces of work that the cases share. */
#ifndef TESTS_GUEST_H
#define TESTS_GUEST_H

#include "../support/support.h"

/* Gives work to every kind of thread that a device has, and a failure too. It releases nothing. */
void work_on(keel_device *device);

/* Uses every part that takes threads, descriptors or mappings, checks the results, and gives everything back. */
void work_everywhere(void);

/* Exports a shareable tensor that holds 1, 2, 3, and gives the token. */
const char *offer_tensor(keel_device *host);
void import_offered_tensor(keel_device *host, const char *token);

/* The steps of making a link, which may be taken by different copies of Keel. Connecting sends the text "hello". */
keel_listener *listen_at(const char *address, const char **out_address);
keel_event *start_connecting(const char *address);
keel_link *accept_link(keel_listener *listener);
keel_link *finish_connecting(keel_event *connecting);
void receive_hello(keel_link *link);
/* Takes them all. */
void use_a_link(const char *where);

/* Saves a graph that adds `number` to its input, and gives the path. */
const char *save_adder(double number);
void run_saved_adder(keel_device *host, const char *path, float number);

/* Copies the library to a file of its own, and gives the path. */
const char *copy_of_library(void);
/* Loads that, until the case or scope ends. See use_library(). */
void *load_copy(const char *path);

#endif
