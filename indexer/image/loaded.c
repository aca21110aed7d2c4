#include "indexer/image/loaded.h"

#include "indexer/image/contents.h"

/* These bound the work that is done again. */
enum { LARGEST_REREAD_BYTES = 1 << 20, MAX_UNLOADS = 8 };

struct loaded_modules {
    _Atomic(struct module_contents *) ring[MAX_LOADED_MODULES];
    atomic_size_t next;
};

struct loaded_modules *loaded_modules_create(void)
{
    return alloc_zeroed(1, sizeof(struct loaded_modules));
}

void loaded_modules_destroy(struct loaded_modules *loaded)
{
    free(loaded);
}

static bool is_cheap_to_reload(const struct module_contents *contents)
{
    if (!contents->functions && !contents->lines)
        return true;
    size_t bytes = contents->binary->size + (contents->debug ? contents->debug->size : 0);
    return bytes <= LARGEST_REREAD_BYTES && contents->unloads < MAX_UNLOADS;
}

static void unload(struct module_contents *contents)
{
    if (contents->functions || contents->lines)
        contents->unloads++;
    lines_destroy(contents->lines);
    functions_destroy(contents->functions);
    contents->lines = NULL;
    contents->functions = NULL;
    binary_unload(contents->binary);
    binary_unload(contents->debug);
}

/* The caller may hold any lock, so this waits for none. A busy module has its turn again. */
static void unload_if_idle(struct module_contents *contents)
{
    contents->is_loaded = false;
    if (pthread_mutex_trylock(&contents->lines_lock))
        return;
    if (!pthread_mutex_trylock(&contents->lock)) {
        if (is_cheap_to_reload(contents))
            unload(contents);
        pthread_mutex_unlock(&contents->lock);
    }
    pthread_mutex_unlock(&contents->lines_lock);
}

void module_note_use(const struct module *module)
{
    struct module_contents *contents = module->contents->root->contents;
    if (likely(contents->is_loaded) || !contents->binary ||
        atomic_exchange(&contents->is_loaded, true))
        return;
    struct loaded_modules *loaded = contents->set->loaded;
    struct module_contents *oldest =
        atomic_exchange(&loaded->ring[loaded->next++ % MAX_LOADED_MODULES], contents);
    if (oldest)
        unload_if_idle(oldest);
}

const struct module *module_lock(const struct module *module)
{
    const struct module *root = module->contents->root;
    module_note_use(root);
    pthread_mutex_lock(&root->contents->lock);
    binary_reload(root->contents->binary);
    binary_reload(root->contents->debug);
    return root;
}

void module_unlock(const struct module *root)
{
    pthread_mutex_unlock(&root->contents->lock);
}
