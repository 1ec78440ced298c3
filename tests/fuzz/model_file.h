#ifndef TESTS_MODEL_FILE_H
#define TESTS_MODEL_FILE_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

/* Those in corpus/, in the working folder. */
void open_model_files(void);
void try_a_model_file(void);
void close_model_files(void);

KEEL_END_DECLS

#endif
