#include "indexer/derive/slice.h"

#include "indexer/derive/cut.h"
#include "indexer/derive/recount.h"
#include "store/making/written.h"

/* They explain the gaps, if the slice has any of that kind. */
static bool keep_missing_modules(struct slice *slice)
{
    struct derivation *derivation = slice->derivation;
    struct module_list modules = {0};
    uint64_t gaps;
    bool ok = written_gaps(&derivation->writer->database, EVENT_MISSING_CODE, &gaps, NULL,
                           derivation->error) &&
              (!gaps || store_list_modules(derivation->source, &slice->code.arena, &modules,
                                           derivation->error));
    vec_each (module, &modules)
        if (!module->has_code)
            map_put(&slice->code.modules, module->id, slice);
    vec_free(&modules);
    return ok;
}

static bool cut_spans(struct slice *slice, const struct range *range)
{
    struct row_copy copy = derivation_copy(slice->derivation);
    vec_each (span, range) {
        uint32_t before = slice->threads;
        if (!cut_span(slice, span) ||
            (slice->threads > before && !copy_gaps_and_notes_of(&copy, span, slice->threads)))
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
    struct kept_code code = {.derivation = derivation};
    struct row_copy copy = derivation_copy(derivation);
    keep_all_blocks(&code);
    bool ok = kept_code_write_pages(&code);
    kept_code_release(&code);
    if (!ok || !copy_trace(&copy))
        return false;
    /* Format 1's costs include the time of gaps. */
    return derivation->source->format_version < 2 ? write_summaries(derivation, NULL, NULL)
                                                  : copy_format2_tables(&copy);
}
