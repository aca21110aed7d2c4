/* Says what is probably wrong when a run decodes nothing, or mostly gaps. */
#include <inttypes.h>

#include "indexer/input/arm/etm_settings.h"
#include "indexer/pipeline/job.h"
#include "store/making/written.h"

/* A trace is mostly gaps if it has several, and fewer instructions than this for each. */
enum { SEVERAL_GAPS = 3, INSTRUCTIONS_PER_GAP = 200 };

/* Bad packets make up addresses, so a few of them outweigh much missing code. */
enum { BAD_PACKET_WEIGHT = 8, MOST_CAUSES_NAMED = 2 };

static char *explain_missing_code(const struct recording *recording, const char *example)
{
    const struct mapping *mappings;
    uint64_t start = UINT64_MAX, end = 0;
    for (size_t count = spaces_mappings(recording->spaces, &mappings); count--;) {
        start = MIN_OF(start, mappings[count].region.start);
        end = MAX_OF(end, mappings[count].region.end);
    }
    if (!end)
        return text_format("no code was given, as in: %s.\nName it with --elf or --bin.", example);
    return text_format(
        "there is no code at the addresses that ran, as in: %s.\nThe known code lies "
        "between 0x%" PRIx64 " and 0x%" PRIx64
        ". Is a binary missing, or given at the wrong address?",
        example, start, end);
}

static const char *framing_advice(const struct etm_stretch *settings)
{
    return settings->framing == ETM_BARE
               ? "A buffer in frames needs --etm-formatted, and a capture "
                 "of a trace port --etm-tpiu."
           : settings->framing == ETM_FRAMES ? "A capture of a trace port needs --etm-tpiu."
                                             : "The capture may also have dropped bytes.";
}

static char *explain_bad_trace(const struct recording *recording, bool has_sync_point)
{
    const struct trace_buffer *buffer = recording->buffers.data;
    if (!buffer->etm)
        return text_copy("its packets are damaged, or are not Intel PT.");
    const struct etm_stretch *settings = buffer->etm->stretches;
    const char *registers = etm_is_v4(&settings->unit) ? "TRCCONFIGR, TRCIDR0, TRCIDR2 and TRCIDR8"
                                                       : "ETMCR, ETMIDR and ETMCCER";
    const char *framing = settings->scope == ETM_CORE ? framing_advice(settings) : "";
    if (has_sync_point)
        return text_format("its packets do not parse. The protocol or the trace unit's registers "
                           "(%s) are probably wrong. %s",
                           registers, framing);
    return text_format("it has no sync point that an address follows. Is it too short, or of "
                       "another protocol or trace ID? %s",
                       framing);
}

struct cause {
    enum event_kind kind;
    uint64_t weight; /* of all its gaps */
    char *example;
};

static int compare_causes(const void *a, const void *b)
{
    const struct cause *x = a, *y = b;
    return x->weight != y->weight ? ORDER_OF(y->weight, x->weight)
                                  : strcmp(event_name(x->kind), event_name(y->kind));
}

static char *explain(const struct recording *recording, const struct cause *cause)
{
    if (cause->kind == EVENT_MISSING_CODE)
        return explain_missing_code(recording, cause->example);
    if (cause->kind == EVENT_MISMATCH)
        return text_copy("the code does not fit the trace.\nIt is probably another build than the "
                         "one that ran, or given at the wrong address.");
    return explain_bad_trace(recording, true);
}

static void add_cause(struct buffer *text, bool has_instructions, char *cause)
{
    const char *opening = text->count        ? "\nAlso, "
                          : has_instructions ? "the trace is mostly gaps: "
                                             : "no instruction was decoded: ";
    buffer_append(text, opening, strlen(opening));
    buffer_append(text, cause, strlen(cause));
    free(cause);
}

char *diagnose(struct job *job)
{
    struct database *database = &job->writer.database;
    const struct recording *recording = job->order->recording;
    const struct totals *totals = &job->stitcher.totals;
    if (recording->buffers.data->pt.no_branches || (totals->instructions && !totals->errors))
        return NULL;
    struct cause causes[] = {
        {.kind = EVENT_BAD_PACKET}, {.kind = EVENT_MISMATCH}, {.kind = EVENT_MISSING_CODE}};
    uint64_t gaps = 0;
    for (struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++) {
        struct error ignored;
        uint64_t count;
        written_gaps(database, cause->kind, &count, &cause->example, &ignored);
        cause->weight = count * (cause->kind == EVENT_BAD_PACKET ? BAD_PACKET_WEIGHT : 1);
        gaps += count;
    }
    qsort(causes, COUNT_OF(causes), sizeof *causes, compare_causes);
    bool mostly_gaps = !totals->instructions ||
                       (gaps >= SEVERAL_GAPS && totals->instructions < INSTRUCTIONS_PER_GAP * gaps);
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (mostly_gaps && i < MOST_CAUSES_NAMED && causes[i].weight &&
            causes[i].weight * 4 >= causes[0].weight)
            add_cause(&text, totals->instructions, explain(recording, &causes[i]));
        free(causes[i].example);
    }
    if (!text.count && !totals->instructions && totals->bytes && recording->buffers.data->etm)
        add_cause(&text, false, explain_bad_trace(recording, false));
    if (text.count)
        vec_push(&text, '\0');
    return (char *)text.data;
}
