/* Bounds the memory for a recording with thousands of modules, as a JIT compiler's has. Only the
 * last few hundred that came into use keep their pages and tables; the others read them again when
 * they are asked. What has been handed out, such as functions and locations, stays. Thread-safe. */
#ifndef INDEXER_IMAGE_LOADED_H
#define INDEXER_IMAGE_LOADED_H

#include "indexer/image/module.h"

enum { MAX_LOADED_MODULES = 256 };

struct loaded_modules *loaded_modules_create(void);
void loaded_modules_destroy(struct loaded_modules *loaded);

/* Call it before reading from the module's files. */
void module_note_use(const struct module *module);

/* Takes the lock of the module's root, which it returns, with the tables of its binaries. */
const struct module *module_lock(const struct module *module);
void module_unlock(const struct module *root);

#endif
