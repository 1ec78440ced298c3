/* A cross build, whose programs Meson runs under qemu-user. */
#ifndef TESTS_EMULATION_H
#define TESTS_EMULATION_H

#include <stdbool.h>

bool is_emulated(void);
/* Skips the case of this name if it needs what the emulator lacks. */
void skip_if_beyond_emulator(const char *name);
/* Gives all the words, the first a path, that start a program of this build. NULL is the program that is running. */
char **command_line(const char *program, char *const arguments[]);

#endif
