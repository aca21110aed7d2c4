#include "cli/binary_option.h"

#include <pthread.h>

#if TRACEDB_INDEXER

#include "indexer/image/whole_binary.h"

static bool open_file(struct binary_option *binary, struct store *store, const char *path,
                      struct error *error)
{
    struct whole_binary *whole = binary->whole = alloc_zeroed(1, sizeof *whole);
    if (!whole_binary_open(whole, path, error))
        return false;
    binary->file = (struct traced_file){path, whole->build_id, whole->contents,
                                        .first_address = module_first_address(whole->module)};
    const struct segment *segment;
    for (size_t count = module_segments(whole->module, &segment); count--; segment++)
        vec_push(&binary->file.segments,
                 (struct region){segment->address, segment->address + segment->size,
                                 segment->offset, 0});
    return traced_file_match(store, &binary->file, error);
}

bool binary_option_open(struct binary_option *binary, const struct inquiry *inquiry,
                        struct error *error)
{
    const char *path = option_text(inquiry, "binary");
    if (path)
        return open_file(binary, inquiry->store, path, error);
    if (!find_main_program(inquiry->store, &inquiry->range, &path, error))
        return error->code == ERROR_USAGE &&
               fail_within(error, "name the binary with --binary FILE");
    return open_file(binary, inquiry->store, path, error) ||
           (error->code == ERROR_FAILED &&
            fail_within(error, "give the traced program with --binary FILE"));
}

void binary_option_close(struct binary_option *binary)
{
    if (binary->whole)
        whole_binary_close(binary->whole);
    free(binary->whole);
    traced_file_release(&binary->file);
}

/* A command has one --binary however many stores it has, and to list a large one takes seconds. */
static struct listing {
    pthread_mutex_t lock;
    bool is_tried, ok;
    struct error error;
    struct whole_binary whole;
    struct arena memory;
    struct coverage coverage;
} only_listing = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void add_instruction(void *context, const struct located_instruction *instruction)
{
    struct listing *listing = context;
    const struct function *function = instruction->function;
    char *name = instruction->offset == function->offset ? function_display_name(function) : NULL;
    struct empty_statements empty = instruction->empty;
    empty.locations =
        empty.count ? arena_copy(&listing->memory, empty.locations, empty.count * sizeof(void *))
                    : NULL;
    vec_push(&listing->coverage,
             (struct covered_instruction){instruction->offset, (uintptr_t)function,
                                          instruction->location,
                                          name ? arena_text(&listing->memory, name) : NULL,
                                          .conditional = instruction->conditional, .empty = empty});
    free(name);
}

bool binary_option_list(struct binary_option *binary, struct coverage *coverage,
                        struct error *error)
{
    struct listing *listing = &only_listing;
    pthread_mutex_lock(&listing->lock);
    if (!listing->is_tried)
        listing->ok = whole_binary_open(&listing->whole, binary->file.path, &listing->error) &&
                      whole_binary_each_instruction(&listing->whole, add_instruction, listing,
                                                    &listing->error);
    listing->is_tried = true;
    pthread_mutex_unlock(&listing->lock);
    if (!listing->ok)
        *error = listing->error;
    vec_each (instruction, &listing->coverage)
        vec_push(coverage, *instruction);
    return listing->ok;
}

#else

static bool refuse(struct error *error)
{
    return fail(error, "this build cannot read the binary, which this export needs: it was made "
                       "with TRACEDB_INDEXER=OFF");
}

bool binary_option_open(struct binary_option *binary, const struct inquiry *inquiry,
                        struct error *error)
{
    (void)binary, (void)inquiry;
    return refuse(error);
}

void binary_option_close(struct binary_option *binary)
{
    (void)binary;
}

bool binary_option_list(struct binary_option *binary, struct coverage *coverage,
                        struct error *error)
{
    (void)binary, (void)coverage;
    return refuse(error);
}

#endif
