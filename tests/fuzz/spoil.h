// Seeded choices, and seeded damage to text and to binary records.
#pragma once

#include <initializer_list>
#include <span>
#include <string>

#include "rounds.h"

namespace keel::fuzz {

void begin_round(int64_t number);

inline bool one_in(uint64_t count) { return below(count) == 0; }

template <class T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[below(choices.size())];
}

// One of the parts of `choices`, which `|` separates.
std::string pick_text(std::string_view choices);
// Mostly at the edge of some range.
int64_t awkward_number();

// Whether to do damage here. A round that has done none must succeed.
bool strikes(uint64_t one_time_in);
bool has_struck();

// Up to three changes, some of which insert one of `words`.
std::string spoil_text(std::string text, std::string_view words);
// Changes a field or two, of any width, and most often one that is in use.
void spoil_bytes(std::span<std::byte> bytes);

template <class T>
void spoil(T &record) {
  spoil_bytes(std::as_writable_bytes(std::span(&record, 1)));
}

}  // namespace keel::fuzz
