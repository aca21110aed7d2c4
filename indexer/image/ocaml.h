/* What OCaml's native compiler leaves in a binary. */
#ifndef INDEXER_IMAGE_OCAML_H
#define INDEXER_IMAGE_OCAML_H

#include "store/base/bytes.h"

/* As the source names it, such as Stdlib.List.map; NULL for another language's. The caller frees.
 */
char *ocaml_demangle(const char *symbol);

/* `code` is a function up to a place that may be an exception handler. Returns the size of the body
 * of its `try`, which ends there, or 0. `machine` is ELF's number. */
uint64_t ocaml_try_size(struct bytes code, unsigned machine);

#endif
