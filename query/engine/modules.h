/* What a module's path and build ID say about it. */
#ifndef QUERY_ENGINE_MODULES_H
#define QUERY_ENGINE_MODULES_H

#include <stdbool.h>

bool same_build_id(const char *a, const char *b);

/* By its path: no library, and no part of the kernel. */
bool module_is_program(const char *path);

/* The dynamic loader of glibc, musl or Android. */
bool module_is_loader(const char *path);

#endif
