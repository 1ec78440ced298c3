/* All that a suite needs. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "asserts.h"
#include "callbacks.h"
#include "emulation.h"
#include "facts.h"
#include "library.h"
#include "objects.h"
#include "process.h"
#include "runner.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* Stands in a result, to show that a failed call cleared it. */
#define POISON ((void *)0xDEAD)

#endif
