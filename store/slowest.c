/* Functions get their IDs as they first run, so neighbours are often slow at the same moments. A
 * page therefore has its calls in the order of their entries. */
#include "store/slowest.h"

#include <xxhash.h>

#include "store/base/records.h"
#include "store/cache.h"
#include "store/columns.h"
#include "store/writer.h"

enum { PAGE_CALLS = SLOWEST_PAGE_FUNCTIONS * SLOWEST_CALLS_KEPT };

/* Those with a step of two hold wide numbers. */
enum column {
    HEADER,
    FUNCTIONS,
    KINDS,
    ELSEWHERE,
    CALLERS,
    DURATIONS,
    INSTRUCTIONS,
    INDEXES,
    TIMES = INDEXES + 2,
    COLUMNS = TIMES + 2
};

/* The flags of a call's kind. The header has the step to a new thread. */
enum { KIND_MASK = 3, MOVED = 4, CHANGES_THREAD = 8, CHANGES_CALLER = 16, WAS_SET_ASIDE = 32 };

struct slowest_page {
    uint64_t id; /* UNKNOWN while the calls are not a whole page's */
    size_t count;
    struct call calls[PAGE_CALLS];
};

/* What the fields of a function's next call are coded against. */
struct last_call {
    uint64_t instructions, duration_ns;
    uint32_t caller;
};

static void encode_call(const struct call *call, const struct call *before, struct last_call *last,
                        struct buffer *columns)
{
    uint64_t elsewhere = call->end_index - call->index - call->instructions;
    vec_push(&columns[FUNCTIONS], (call->function - before->function) % SLOWEST_PAGE_FUNCTIONS);
    vec_push(&columns[KINDS], (uint8_t)(call->kind | call->moved * MOVED |
                                        (call->thread != before->thread) * CHANGES_THREAD |
                                        (call->caller != last->caller) * CHANGES_CALLER |
                                        (elsewhere != 0) * WAS_SET_ASIDE));
    if (call->thread != before->thread)
        buffer_signed(&columns[HEADER], (int64_t)call->thread - before->thread);
    if (call->caller != last->caller)
        buffer_signed(&columns[CALLERS], (int64_t)call->caller - call->function);
    if (elsewhere)
        buffer_varint(&columns[ELSEWHERE], elsewhere);
    buffer_signed(&columns[DURATIONS], (int64_t)(call->duration_ns - last->duration_ns));
    buffer_signed(&columns[INSTRUCTIONS], (int64_t)(call->instructions - last->instructions));
    wide_write(&columns[INDEXES],
               call->index - (call->thread == before->thread ? before->index : 0));
    wide_write(&columns[TIMES], zigzag((int64_t)(call->ns - before->ns)));
    *last = (struct last_call){call->instructions, call->duration_ns, call->caller};
}

/* `call` holds the one before. */
static void decode_call(struct bytes *columns, uint32_t first_function, struct last_call *lasts,
                        struct call *call)
{
    uint32_t place = (call->function + bytes_u8(&columns[FUNCTIONS])) % SLOWEST_PAGE_FUNCTIONS;
    uint8_t kind = bytes_u8(&columns[KINDS]);
    struct last_call *last = &lasts[place];
    call->function = first_function + place;
    call->kind = kind & KIND_MASK;
    call->moved = kind & MOVED;
    if (kind & CHANGES_THREAD) {
        call->thread += (uint32_t)bytes_signed(&columns[HEADER]);
        call->index = 0;
    }
    if (kind & CHANGES_CALLER)
        last->caller = call->function + (uint32_t)bytes_signed(&columns[CALLERS]);
    call->caller = last->caller;
    call->duration_ns = last->duration_ns += (uint64_t)bytes_signed(&columns[DURATIONS]);
    call->instructions = last->instructions += (uint64_t)bytes_signed(&columns[INSTRUCTIONS]);
    call->index += wide_read(&columns[INDEXES]);
    call->ns += (uint64_t)unzigzag(wide_read(&columns[TIMES]));
    call->end_index = call->index + call->instructions +
                      (kind & WAS_SET_ASIDE ? bytes_varint(&columns[ELSEWHERE]) : 0);
}

static void write_page_of_calls(struct writer *writer, const struct call *calls, size_t count)
{
    /* Any order is valid, so the key need not hold all bits of both. */
    struct ordered_call {
        uint64_t key;
        const struct call *call;
    };
    vec(struct ordered_call) order = {0};
    for (const struct call *call = calls; call < calls + count; call++)
        vec_push(&order, (struct ordered_call){((uint64_t)call->thread << 44) + call->index, call});
    vec_sort_by_key(&order);

    uint32_t id = calls->function / SLOWEST_PAGE_FUNCTIONS;
    struct buffer columns[COLUMNS] = {0}, plain = {0}, packed = {0};
    struct last_call lasts[SLOWEST_PAGE_FUNCTIONS] = {0};
    const struct call none = {0}, *before = &none;
    buffer_varint(&columns[HEADER], id);
    vec_each (each, &order) {
        encode_call(each->call, before, &lasts[each->call->function % SLOWEST_PAGE_FUNCTIONS],
                    columns);
        before = each->call;
    }
    columns_join(columns, COLUMNS, &plain);
    pack_columns(&writer->compressor, &plain, &packed);
    writer_run(writer, "REPLACE INTO slowest_calls VALUES(?, ?)", "db", id, &packed);
    vec_free(&order);
    vec_free(&plain);
    vec_free(&packed);
}

void write_slowest_calls(struct writer *writer, const struct call *calls, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && calls[end].function / SLOWEST_PAGE_FUNCTIONS ==
                                  calls[first].function / SLOWEST_PAGE_FUNCTIONS)
            end++;
        write_page_of_calls(writer, calls + first, end - first);
    }
}

static bool decode_page(struct store_cache *cache, struct bytes blob, uint32_t id,
                        struct slowest_page *page)
{
    struct bytes columns[COLUMNS];
    if (!unpack(&cache->compressor, &blob, &cache->unpacked) || bytes_left(&blob) ||
        !columns_split(bytes_of(cache->unpacked.data, cache->unpacked.count), columns, COLUMNS) ||
        bytes_varint(&columns[HEADER]) != id)
        return false;
    struct last_call lasts[SLOWEST_PAGE_FUNCTIONS] = {0};
    struct call call = {.entered = true, .complete = true};
    while (page->count < PAGE_CALLS && bytes_left(&columns[KINDS])) {
        decode_call(columns, id * SLOWEST_PAGE_FUNCTIONS, lasts, &call);
        page->calls[page->count++] = call;
    }
    return columns_ended(columns, COLUMNS);
}

/* A row is one function's list. */
static bool decode_format_1(struct bytes in, uint32_t function, struct slowest_page *page)
{
    struct bytes list = bytes_slice(&in, bytes_left(&in) - sizeof(uint32_t));
    if (list.overrun || bytes_u32(&in) != XXH32(list.at, bytes_left(&list), function))
        return false;
    struct call call = {.function = function, .entered = true, .complete = true};
    while (page->count < SLOWEST_CALLS_KEPT && bytes_left(&list)) {
        uint64_t thread_and_kind = bytes_varint(&list);
        call.thread = (uint32_t)(thread_and_kind >> 2);
        call.kind = thread_and_kind & KIND_MASK;
        call.index += (uint64_t)bytes_signed(&list);
        call.instructions = bytes_varint(&list);
        call.end_index = call.index + call.instructions + bytes_varint(&list);
        call.ns += (uint64_t)bytes_signed(&list);
        call.duration_ns = bytes_varint(&list);
        call.caller = (uint32_t)bytes_varint(&list);
        page->calls[page->count++] = call;
    }
    return columns_ended(&list, 1);
}

static void *report_list(struct store *store, uint32_t function, struct error *error)
{
    return report_corrupt(store, "the list of slowest calls of function", function, error);
}

static const struct slowest_page *page_of(struct store *store, uint32_t function,
                                          struct error *error)
{
    struct store_cache *cache = store->cache;
    bool has_pages = store->format_version > 1;
    uint32_t id = has_pages ? function / SLOWEST_PAGE_FUNCTIONS : function;
    struct slowest_page *page = cache->slowest_page;
    if (page && page->id == id)
        return page;
    if (!page)
        page = cache->slowest_page = arena_alloc(&cache->arena, sizeof *page);
    page->id = UNKNOWN;
    page->count = 0;

    sqlite3_stmt *row = database_query(&store->database, error,
                                       "SELECT calls FROM slowest_calls WHERE rowid = ?", "d", id);
    int found = database_step(&store->database, row, error);
    if (found < 0)
        return NULL;
    bool intact = !found || (has_pages ? decode_page(cache, column_bytes(row, 0), id, page)
                                       : decode_format_1(column_bytes(row, 0), id, page));
    sqlite3_reset(row);
    if (!intact)
        return report_list(store, function, error);
    page->id = id;
    return page;
}

int store_slowest_calls(struct store *store, uint32_t function,
                        struct call calls[SLOWEST_CALLS_KEPT], struct error *error)
{
    STORE_LOCKED(store);
    const struct slowest_page *page = page_of(store, function, error);
    if (!page)
        return -1;
    int count = 0;
    for (const struct call *call = page->calls; call < page->calls + page->count; call++) {
        if (call->function != function)
            continue;
        if (count == SLOWEST_CALLS_KEPT || !store_thread(store, call->thread)) {
            report_list(store, function, error);
            return -1;
        }
        int at = count++;
        for (; at && call_is_slower(call, &calls[at - 1]); at--)
            calls[at] = calls[at - 1];
        calls[at] = *call;
    }
    return count;
}
