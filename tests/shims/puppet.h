/* A program that does what each line of its input says, and answers with a line. */
#ifndef TESTS_SHIMS_PUPPET_H
#define TESTS_SHIMS_PUPPET_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct command {
  const char *name;
  long (*obey)(long argument);
};
#define COMMAND(function) {#function, function}
#define NO_ARGUMENT __attribute__((unused)) long unused

static const char *argument_text; /* For a command that takes no number. */

static inline int obey_input(const struct command *commands) {
  char line[128];
  puts("ready");
  for (fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) {
    const size_t length = strcspn(line, " \n");
    const struct command *command = commands;
    while (command->name && (strlen(command->name) != length || strncmp(command->name, line, length) != 0)) ++command;
    if (!command->name) return 2;
    line[strcspn(line, "\n")] = '\0';
    argument_text = line + length + (line[length] == ' ');
    printf("%ld\n", command->obey(strtol(argument_text, NULL, 10)));
  }
  return 0;
}

#endif
