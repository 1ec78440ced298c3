/* Reads and writes single elements of a tensor whose address has been translated. Positions count in row-major order.
 */
#ifndef MOCKRT_ELEMENTS_H
#define MOCKRT_ELEMENTS_H

#include "mockrt.h"

bool is_present(const mockrt_tensor *tensor);
bool is_float(const mockrt_tensor *tensor);
int64_t element_size(mockrt_type type);
int64_t element_count(const mockrt_tensor *tensor);
char *element_at(const mockrt_tensor *tensor, int64_t position);

/* Gives `tensor` the shape of `like`, by NumPy's rule. */
mockrt_tensor broadcast(const mockrt_tensor *tensor, const mockrt_tensor *like);

double load_real(const mockrt_tensor *tensor, int64_t position);
/* The tensor must not hold floats. */
int64_t load_integer(const mockrt_tensor *tensor, int64_t position);

/* Floats round to nearest even. Integers truncate and saturate, and NaN gives 0. */
void store_real(const mockrt_tensor *tensor, int64_t position, double value);
/* Integers wrap. */
void store_integer(const mockrt_tensor *tensor, int64_t position, int64_t value);

/* Copies one element: bit for bit if the types are the same, and otherwise as a cast. */
void move_element(const mockrt_tensor *target, int64_t to, const mockrt_tensor *source, int64_t from);

/* Rounds as storing a value of the float type `type` would. */
double round_to(mockrt_type type, double value);

#endif
