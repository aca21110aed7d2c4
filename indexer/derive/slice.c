#include "indexer/derive/slice.h"

#include "indexer/derive/cut.h"
#include "indexer/derive/recount.h"

static bool copy_gaps_and_notes(struct derivation *derivation, const struct span *span,
                                uint32_t thread)
{
    bool ends_with_gaps = span_has_event(
        span, &(struct event){.index = span->end, .tsc = UNKNOWN, .kind = EVENT_FIRST_GAP});
    return derivation_copy_rows(
               derivation, "errors",
               source_query(
                   derivation,
                   "SELECT id, ?, insn_index, kind, ip, count, message, tsc, ns FROM errors"
                   " WHERE thread_id = ? AND insn_index >= ? AND insn_index < ?",
                   "dduu", thread, span->thread->id, span->first, span->end + ends_with_gaps)) &&
           derivation_copy_rows(
               derivation, "notes",
               source_query(derivation,
                            "SELECT id, ?, insn_index, text FROM notes WHERE"
                            " thread_id = ? AND insn_index >= ? AND insn_index < ?",
                            "dduu", thread, span->thread->id, span->first, span->end));
}

/* They explain the gaps, if the slice has any of that kind. */
static bool keep_missing_modules(struct slice *slice)
{
    struct derivation *derivation = slice->derivation;
    struct database *written = &derivation->writer->database;
    sqlite3_stmt *rows = database_query(written, derivation->error,
                                        "SELECT 1 FROM errors WHERE kind = 'missing_code'", "");
    int step = database_step(written, rows, derivation->error);
    sqlite3_reset(rows);
    if (step <= 0)
        return !step;
    rows = source_query(derivation,
                        "SELECT id FROM modules WHERE status IN ('missing', 'wrong_build_id')", "");
    while ((step = source_step(derivation, rows)) > 0)
        map_put(&slice->code.modules, column_u64(rows, 0), slice);
    return !step;
}

static bool cut_spans(struct slice *slice, const struct range *range)
{
    vec_each (span, range) {
        uint32_t before = slice->threads;
        if (!cut_span(slice, span) ||
            (slice->threads > before &&
             !copy_gaps_and_notes(slice->derivation, span, slice->threads)))
            return false;
    }
    return slice->threads || fail(slice->derivation->error, "%s has nothing in that range",
                                  slice->derivation->source->database.path);
}

bool write_slice(struct derivation *derivation, const struct range *range)
{
    struct slice slice = {derivation, replay_create(derivation->source),
                          .code.derivation = derivation};
    slice.frames = (struct kept_frames){.code = &slice.code, .replay = slice.replay};
    bool ok = store_last_frame_ids(derivation->source, &slice.frames.ids, derivation->error) &&
              cut_spans(&slice, range) && kept_code_write_draft(&slice.code) &&
              write_summaries(derivation, slice.origins.data, &slice.code);
    erase_draft(derivation->writer);
    ok = ok && keep_missing_modules(&slice) && kept_code_write_pages(&slice.code) &&
         kept_code_write_names(&slice.code) && derivation_advance(derivation, 0);
    replay_destroy(slice.replay);
    kept_code_release(&slice.code);
    compressor_release(&slice.compressor);
    vec_free(&slice.origins);
    return ok;
}

bool write_copy_of_store(struct derivation *derivation)
{
    static const char *const tables[] = {"threads",        "modules",         "mappings", "chunks",
                                         "chunk_data",     "errors",          "frames",   "notes",
                                         "function_names", "function_aliases"};
    static const char *const later_tables[] = {
        "frame_pages",        "frame_page_functions", "thread_lives",
        "running_costs",      "running_counts",       "function_costs",
        "function_stretches", "slowest_calls",        "function_waits"};
    struct kept_code code = {.derivation = derivation};
    keep_all_blocks(&code);
    bool ok = kept_code_write_pages(&code);
    kept_code_release(&code);
    for (size_t i = 0; ok && i < COUNT_OF(tables); i++)
        ok = derivation_copy_table(derivation, tables[i]);
    if (derivation->source->format_version < 2) /* its costs include the time of gaps */
        return ok && write_summaries(derivation, NULL, NULL);
    for (size_t i = 0; ok && i < COUNT_OF(later_tables); i++)
        ok = derivation_copy_table(derivation, later_tables[i]);
    return ok;
}
