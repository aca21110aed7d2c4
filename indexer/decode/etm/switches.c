#include "indexer/decode/etm/switches.h"

#include "indexer/input/arm/etm_settings.h"

/* The kernel writes an AUX record and the switch record that caused it at about the same time. */
enum { SLACK_NS = 50000 };

static bool is_well_after(const struct recording *recording, uint64_t tsc, uint64_t earlier)
{
    return clock_ns(&recording->clock, tsc) > clock_ns(&recording->clock, earlier) + SLACK_NS;
}

uint64_t etm_switch_out_time(const struct recording *recording, const struct piece *piece,
                             int32_t tid, uint64_t tsc)
{
    size_t count = buffer_switches_up_to(piece->buffer, tsc);
    if (count == piece->buffer->switches.count)
        return UNKNOWN;
    const struct thread_switch *next = &piece->buffer->switches.data[count];
    uint64_t end = etm_stretch_of(piece->buffer, piece->stretch)->order;
    return next->records_lost || next->next.tid == tid || is_well_after(recording, next->tsc, end)
               ? UNKNOWN
               : next->tsc;
}

bool etm_starts_with_switch(const struct recording *recording, const struct piece *piece,
                            int32_t tid, uint64_t tsc)
{
    const struct trace_buffer *buffer = piece->buffer;
    size_t count = buffer_switches_up_to(buffer, tsc);
    if (!count || buffer->switches.data[count - 1].next.tid != tid)
        return false;
    return piece->stretch == buffer->stretches.data ||
           !is_well_after(recording, etm_stretch_of(buffer, piece->stretch - 1)->order,
                          buffer->switches.data[count - 1].tsc);
}
