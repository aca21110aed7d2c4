#include "store/verify.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/digests.h"
#include "store/replay.h"
#include "store/slowest.h"
#include "store/span.h"

struct verifier {
    struct store *store;
    struct verification *result;
    struct replay *replay;
    struct error error;
    struct error *stop;
    bool stopped;
};

/* Reports the error, without the name of the file. */
static void report(struct verifier *verifier, const char *part)
{
    if (verifier->error.code == ERROR_MEMORY || verifier->error.code == ERROR_CANCELLED) {
        *verifier->stop = verifier->error;
        verifier->stopped = true;
        return;
    }
    static const char damaged[] = " is damaged: ";
    const char *path = verifier->store->database.path, *problem = verifier->error.message;
    size_t length = strlen(path);
    if (!strncmp(problem, path, length) && !strncmp(problem + length, damaged, strlen(damaged)))
        problem += length + strlen(damaged);
    verifier->result->problems++;
    verifier->result->report(verifier->result->context, part, problem);
}

typedef bool row_check(struct verifier *verifier, sqlite3_stmt *row, struct error *error);

/* Returns the number of rows. */
static uint64_t check_rows(struct verifier *verifier, const char *part, const char *sql,
                           row_check *check)
{
    struct database *database = &verifier->store->database;
    sqlite3_stmt *row = database_query(database, &verifier->error, sql, "");
    uint64_t count = 0;
    int step = 0;
    for (; !verifier->stopped && (step = database_step(database, row, &verifier->error)) > 0;
         count++)
        if (!check(verifier, row, &verifier->error))
            report(verifier, part);
    sqlite3_reset(row);
    if (step < 0)
        report(verifier, part);
    return count;
}

static bool check_integrity(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    (void)verifier;
    if (strstr(column_text(row, 0), "error code=7")) /* SQLITE_NOMEM */
        return fail_for_memory(error);
    return !strcmp(column_text(row, 0), "ok") || fail(error, "%s", column_text(row, 0));
}

static bool check_function(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    const struct function_row *function = store_function(verifier->store, column_id(row, 0), error);
    return function && store_module_path(verifier->store, function->module, error);
}

static bool check_slowest(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    struct call calls[SLOWEST_CALLS_KEPT];
    return store_slowest_calls(verifier->store, column_id(row, 0), calls, error) >= 0;
}

static bool check_blocks(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    const struct page *page = store_page(verifier->store, column_u64(row, 0), error);
    for (size_t i = 0; page && i < page->count; i++)
        if (!store_function(verifier->store, page->blocks[i].function, error))
            return false;
    return page;
}

static bool check_details(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    uint64_t id = column_u64(row, 0);
    const struct page *page = store_page(verifier->store, id, error);
    /* Damage to the blocks has been reported. */
    return !page || store_block_detail(verifier->store, (uint32_t)(id >> 32), page->blocks, error);
}

static uint64_t check_frames(struct verifier *verifier)
{
    struct frame_keys keys = {0};
    if (!store_list_frames(verifier->store, (struct frame_filter){0}, &keys, &verifier->error))
        report(verifier, "frames");
    vec_each (key, &keys) {
        struct call call;
        if (!store_frame_call(verifier->store, key->id, &call, &verifier->error) ||
            !store_function(verifier->store, call.function, &verifier->error))
            report(verifier, "frames");
    }
    uint64_t count = keys.count;
    vec_free(&keys);
    return count;
}

static bool check_note(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    const struct thread_row *thread = store_thread(verifier->store, column_u64(row, 1));
    return (thread && column_u64(row, 2) - thread->first_index < thread->instructions) ||
           fail(error, "note %" PRIu64 " is at no instruction", column_u64(row, 0));
}

static void count_event(void *context, const struct event *event)
{
    (void)event;
    ++*(uint64_t *)context;
}

static bool check_chunk(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    const struct thread_row *thread = store_thread(verifier->store, column_u64(row, 1));
    struct chunk_row chunk;
    int found =
        thread ? store_chunk(verifier->store, thread->id, column_u64(row, 2), &chunk, error) : 0;
    if (found != 1)
        return !found && fail(error, "chunk %" PRIu64 " is in no thread", column_u64(row, 0));
    uint64_t events = 0;
    struct replay_observer observer = {&events, .event = count_event};
    if (replay_load(verifier->replay, &chunk, error) &&
        replay_run(verifier->replay, UNKNOWN, &observer, error) &&
        (events == chunk.events ||
         fail(error, "chunk %" PRIu64 " has another number of events than its row", chunk.id)))
        return true;
    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length,
             "; the %" PRIu64 " instructions from %s:%" PRIu64 " are affected", chunk.instructions,
             thread->label, chunk.first_index);
    return false;
}

/* The thread's chunks must follow each other, and cover all of it. */
static bool check_continuity(struct verifier *verifier, sqlite3_stmt *row, struct error *error)
{
    const struct thread_row *thread = store_thread(verifier->store, column_u64(row, 0));
    if (!thread)
        return fail(error, "thread %" PRIu64 " is out of order", column_u64(row, 0));
    uint64_t index = thread->first_index;
    struct chunk_row chunk;
    int found;
    for (uint64_t ordinal = 0;
         (found = store_chunk(verifier->store, thread->id, ordinal, &chunk, error)) > 0 &&
         chunk.first_index == index;
         ordinal++)
        index += chunk.instructions;
    return found >= 0 && ((!found && index == thread_end(thread)) ||
                          fail(error, "the chunks break off at %s:%" PRIu64, thread->label, index));
}

bool verify_store(struct store *store, struct verification *result, struct error *error)
{
    struct verifier verifier = {store, result, .replay = replay_create(store), .stop = error};
    check_rows(&verifier, "file", "PRAGMA integrity_check", check_integrity);
    result->functions =
        check_rows(&verifier, "function_names", "SELECT id FROM function_names", check_function);
    result->pages =
        check_rows(&verifier, "block_pages", "SELECT id FROM block_pages", check_blocks);
    check_rows(&verifier, "detail_pages", "SELECT id FROM block_pages", check_details);
    result->frames = check_frames(&verifier);
    result->chunks =
        check_rows(&verifier, "chunks", "SELECT id, thread_id, ordinal FROM chunks", check_chunk);
    check_rows(&verifier, "chunks", "SELECT id FROM threads", check_continuity);
    check_rows(&verifier, "slowest_calls", "SELECT id FROM function_names", check_slowest);
    check_rows(&verifier, "notes", "SELECT id, thread_id, insn_index FROM notes", check_note);
    for (size_t i = 0; digest_name(store, i); i++)
        if (!digest_check(store, digest_name(store, i), &verifier.error))
            report(&verifier, digest_name(store, i));
    if (result->check_costs && !result->problems && !result->check_costs(store, &verifier.error))
        report(&verifier, "summaries");
    replay_destroy(verifier.replay);
    return !verifier.stopped;
}
