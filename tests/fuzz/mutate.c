/* Most changes replace a whole number or word of the header, which leaves it JSON and so reaches the later checks. */
#include "mutate.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rounds.h"

#define PICK(array) (array)[below(sizeof(array) / sizeof((array)[0]))]

enum { LENGTH_BYTES = 8, LONGEST_WORD = 256 };

static void replace_at(struct bytes *text, size_t at, size_t removed, const char *added, size_t count) {
  char *data = malloc(text->size - removed + count + 1);
  if (!data) abort();
  memcpy(data, text->data, at);
  memcpy(data + at, added, count);
  memcpy(data + at + count, text->data + at + removed, text->size - at - removed);
  free(text->data);
  *text = (struct bytes){data, text->size - removed + count};
}

static bool in_word(char letter) { return isalnum((unsigned char)letter) || letter == '_' || letter == '-'; }

static size_t word_length(struct bytes text, size_t at) {
  size_t end = at;
  while (end < text.size && end - at < LONGEST_WORD - 1 && in_word(text.data[end])) ++end;
  return end - at;
}

/* Copies a random word or number, and gives its place. It is empty if none was found. */
static size_t pick_word(struct bytes text, bool number, char word[LONGEST_WORD]) {
  *word = '\0';
  for (int attempt = 0; attempt < 2000 && text.size > 0; ++attempt) {
    const size_t at = below(text.size);
    const char first = text.data[at];
    if (!in_word(first) || (at > 0 && in_word(text.data[at - 1])) || number == (bool)isalpha((unsigned char)first))
      continue;
    snprintf(word, LONGEST_WORD, "%.*s", (int)word_length(text, at), text.data + at);
    return at;
  }
  return 0;
}

/* Changing a size everywhere keeps the shapes in agreement, so the kernels meet it. */
static void replace_everywhere(struct bytes *text, const char *old, const char *new) {
  for (size_t at = 0; at < text->size; ++at) {
    const size_t length = word_length(*text, at);
    const bool found = length > 0 && length == strlen(old) && memcmp(text->data + at, old, length) == 0;
    if (found) replace_at(text, at, length, new, strlen(new));
    at += found ? strlen(new) : length;
  }
}

static void change_header(struct bytes *header, struct bytes other) {
  static const char *const numbers[] = {"0",
                                        "1",
                                        "2",
                                        "3",
                                        "5",
                                        "16",
                                        "17",
                                        "31",
                                        "32",
                                        "33",
                                        "64",
                                        "129",
                                        "1025",
                                        "-1",
                                        "-2",
                                        "-17",
                                        "65537",
                                        "2147483647",
                                        "2147483648",
                                        "4294967297",
                                        "281474976710656",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "1e308",
                                        "0.5"};
  static const char *const words[] = {"f32", "f16",  "bf16", "f64", "i8", "u8",     "i32",
                                      "i64", "bool", "n",    "$0",  "",   "\\u0000"};
  char old[LONGEST_WORD], new[LONGEST_WORD];
  const uint64_t kind = below(20);
  const size_t at = pick_word(*header, kind < 13, old);
  if (kind < 13 && below(4) > 0) {
    snprintf(new, sizeof new, "%s", PICK(numbers));
  } else if (kind >= 13 && below(2) > 0) {
    snprintf(new, sizeof new, "%s", PICK(words));
  } else {
    pick_word(below(2) ? other : *header, kind < 13, new);
  }

  if (kind < 7 || kind == 13 || kind == 14) {
    replace_everywhere(header, old, new);
  } else if (kind < 17) {
    replace_at(header, at, strlen(old), new, strlen(new));
  } else if (kind == 17 && header->size > 0) {
    header->data[below(header->size)] = (char)below(256);
  } else { /* Drops or repeats what lies between two steps' starts, which is some whole steps. */
    static const char step[] = "},{\\\"kind";
    const char *end = header->data + header->size;
    const char *first = memmem(header->data + at, header->size - at, step, strlen(step));
    const char *next = first ? memmem(first + 1, end - first - 1, step, strlen(step)) : NULL;
    if (next)
      replace_at(header, first - header->data, kind == 18 ? next - first : 0, first, kind == 18 ? 0 : next - first);
  }
}

static struct bytes header_of(struct bytes file) {
  uint64_t length = 0;
  memcpy(&length, file.data, LENGTH_BYTES);
  return (struct bytes){file.data + LENGTH_BYTES, length};
}

struct bytes mutate(struct bytes file, struct bytes other) {
  const struct bytes old = header_of(file);
  struct bytes result = {malloc(1), 0};
  replace_at(&result, 0, 0, old.data, old.size);
  for (uint64_t changes = 1 + below(3) * below(2); changes > 0; --changes) change_header(&result, header_of(other));
  const uint64_t length = result.size;
  const size_t data_bytes = file.size - LENGTH_BYTES - old.size;
  replace_at(&result, result.size, 0, old.data + old.size, data_bytes);
  for (uint64_t i = data_bytes > 0 ? below(4) * below(8) : 0; i > 0; --i)
    result.data[length + below(data_bytes)] = (char)below(256);
  replace_at(&result, 0, 0, (const char *)&length, LENGTH_BYTES);
  if (below(50) == 0) result.data[below(LENGTH_BYTES)] = (char)below(256);
  if (below(50) == 0) result.size = 1 + below(result.size);
  char *fitted = realloc(result.data, result.size);
  if (!fitted) abort();
  return (struct bytes){fitted, result.size};
}
