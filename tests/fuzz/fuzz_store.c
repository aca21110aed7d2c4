/* The store reader, through the program's commands. An input is a store.
 *
 * Whoever crafts a store can also give it right checksums and sound SQLite pages. So the linker
 * makes every checksum here 0 and every digest pass, and most mutations change one value of one
 * row. */
#include <sqlite3.h>
#include <unistd.h>

#include "store/compress.h"
#include "store/digests.h"
#include "tests/fuzz/support.h"

/* A byte that SQLite's header reserves. It chooses the command. */
enum { COMMAND_BYTE = 72, MAX_ARGUMENTS = 8 };

static const char *const commands[][MAX_ARGUMENTS] = {
    {"info"},
    {"threads"},
    {"insns", "--count", "3000"},
    {"insns", "--count", "3000", "--reverse", "--json"},
    {"stack", "500"},
    {"stack", "end"},
    {"calls", "collatz", "--count", "100"},
    {"calls", "odd", "--slowest", "3", "--csv"},
    {"functions"},
    {"functions", "--from", "100", "--to", "900"},
    {"find", "even", "--count", "100"},
    {"find", "tiny.c:4", "--count", "100", "--reverse"},
    {"errors"},
    {"events", "--from", "1000000000000tsc"},
    {"latency", "collatz", "--by", "caller"},
    {"tree", "--depth", "5"},
    {"tree", "--merge"},
    {"functions", "--inline"},
    {"tree", "--inline"},
    {"export", "--inline", "--format", "folded", "-o"},
    {"explain", "collatz"},
    {"outline", "--layer", "patterns"},
    {"export", "--format", "chrome", "-o"},
    {"export", "--format", "perfetto", "-o"},
    {"export", "--format", "folded", "-o"},
    {"export", "--format", "lcov", "-o"},
    {"export", "--format", "pprof", "-o"},
    {"export", "--format", "callgrind", "-o"},
    {"report", "-o"},
    {"verify"},
    {"sql", "SELECT * FROM instructions LIMIT 2000"},
    {"sql", "SELECT * FROM calls, stack(thread_id, insn_index) LIMIT 100"},
};

int tracedb_main(int count, char **arguments);
__typeof__(digest_check) __real_digest_check;
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

uint64_t __wrap_XXH3_64bits_withSeed(void)
{
    return 0;
}

uint32_t __wrap_XXH32(void)
{
    return 0;
}

uint32_t __wrap_frame_checksum(void)
{
    return 0;
}

bool __wrap_digest_check(struct store *store, const char *name, struct error *error)
{
    __real_digest_check(store, name, error);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= COMMAND_BYTE)
        return 0;
    const char *const *command = commands[data[COMMAND_BYTE] % COUNT_OF(commands)];
    const char *arguments[MAX_ARGUMENTS + 3] = {"tracedb", command[0],
                                                fuzz_file("store", data, size)};
    int count = 3;
    while (*++command)
        arguments[count++] = *command;
    if (!strcmp(command[-1], "-o"))
        arguments[count++] = fuzz_path("output");
    optind = 1; /* as in a new process */
    int status = tracedb_main(count, (char **)arguments);
    check(status >= 0 && status <= 2);
    fuzz_clear();
    return 0;
}

static void mutate_buffer(struct buffer *buffer)
{
    vec_reserve(buffer, 64);
    buffer->count = LLVMFuzzerMutate(buffer->data, buffer->count, buffer->count + 64);
}

/* Changes what one of the blob's zstd frames holds; false if it is not made of such frames. */
static bool mutate_frames(struct bytes blob, unsigned *seed, struct buffer *out)
{
    static struct compressor compressor;
    struct buffer plain = {0};
    unsigned frames = 0;
    bool packed = bytes_left(&blob);
    for (struct bytes rest = blob; packed && bytes_left(&rest); frames++)
        packed = unpack(&compressor, &rest, &plain);
    for (unsigned i = 0, chosen = packed ? (unsigned)rand_r(seed) % frames : 0;
         packed && i < frames; i++) {
        unpack(&compressor, &blob, &plain);
        if (i == chosen)
            mutate_buffer(&plain);
        pack(&compressor, &plain, out);
    }
    vec_free(&plain);
    return packed;
}

/* The SQL function mutated(value). */
static void mutated(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    unsigned *seed = sqlite3_user_data(context);
    int type = sqlite3_value_type(*values), choice = rand_r(seed) % 16;
    if (!choice)
        return; /* NULL */
    if (type != SQLITE_BLOB && type != SQLITE_TEXT) {
        uint64_t number = (uint64_t)sqlite3_value_int64(*values), near = (uint64_t)rand_r(seed) % 5;
        number = (choice < 8 ? number : choice < 12 ? 0 : 1ULL << rand_r(seed) % 64) + near - 2;
        sqlite3_result_int64(context, (int64_t)number);
        return;
    }
    const uint8_t *old = sqlite3_value_blob(*values);
    struct bytes bytes = bytes_of(old, (size_t)sqlite3_value_bytes(*values));
    struct buffer out = {0};
    if (!mutate_frames(bytes, seed, &out)) {
        buffer_append(&out, old, bytes_left(&bytes));
        mutate_buffer(&out);
    }
    if (type == SQLITE_BLOB)
        sqlite3_result_blob(context, out.data, (int)out.count, free);
    else
        sqlite3_result_text(context, (char *)out.data, (int)out.count, free);
}

/* The statement that changes or deletes a row, in a column picked by `seed`; may be NULL. Blobs
 * hold most of a store's structure, so half of the picks are among them. */
static char *choose_edit(sqlite3 *store, unsigned *seed)
{
    sqlite3_stmt *row;
    if (sqlite3_prepare_v2(
            store,
            "SELECT format(iif(?1 % 15, 'UPDATE OR REPLACE \"%w\" SET \"%w\" = mutated(\"%w\")',"
            " 'DELETE FROM \"%w\"'), t.name, c.name, c.name)"
            " || format(' LIMIT 1 OFFSET %d %% max(1, (SELECT count(*) FROM \"%w\"))', ?1, t.name)"
            " FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND (c.type = 'BLOB' OR ?1 / 64 % 2) ORDER BY random()",
            -1, &row, NULL))
        return NULL;
    sqlite3_bind_int(row, 1, rand_r(seed));
    char *edit = sqlite3_step(row) == SQLITE_ROW
                     ? text_copy((const char *)sqlite3_column_text(row, 0))
                     : NULL;
    sqlite3_finalize(row);
    return edit;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    int choice = rand_r(&seed) % 16;
    if (!choice || size <= COMMAND_BYTE)
        return LLVMFuzzerMutate(data, size, max_size);
    if (choice < 6)
        data[COMMAND_BYTE] = (uint8_t)rand_r(&seed);
    uint8_t *copy = alloc_resize(NULL, max_size + size, 1);
    memcpy(copy, data, size);
    sqlite3 *store;
    check(!sqlite3_open(":memory:", &store));
    sqlite3_deserialize(store, "main", copy, (int64_t)size, (int64_t)MAX_OF(size, max_size), 0);
    sqlite3_create_function(store, "mutated", 1, SQLITE_UTF8, &seed, mutated, NULL, NULL);
    char *edit = choose_edit(store, &seed);
    sqlite3_int64 edited = 0;
    if (edit && !sqlite3_exec(store, edit, NULL, NULL, NULL) &&
        sqlite3_serialize(store, "main", &edited, SQLITE_SERIALIZE_NOCOPY) &&
        (size_t)edited <= max_size)
        memcpy(data, copy, size = (size_t)edited);
    sqlite3_close(store);
    free(edit);
    free(copy);
    return MIN_OF(size, max_size);
}
