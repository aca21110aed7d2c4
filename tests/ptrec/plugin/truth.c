/* Ground truth: instruction counts and addresses, a shadow stack, and probes of both. */
#include "recorder.h"

#include <inttypes.h>
#include <stdlib.h>

static void probe(struct thread *t, uint64_t ip)
{
    char *returns;
    size_t size;
    FILE *text = open_memstream(&returns, &size);
    if (!text)
        abort();
    for (unsigned i = t->depth; i-- > 0;)
        if (t->frames[i].return_address)
            fprintf(text, " %" PRIu64, t->frames[i].return_address);
    fclose(text);
    log_line("probe %d %" PRIu64 " %" PRIu64 " %" PRIu64 "%s", t->tid, t->instructions, ip, t->tsc,
             returns);
    free(returns);
    uint64_t distance = settings.probe_every ? settings.probe_every : t->instructions / 16 + 997;
    t->probe_at = t->instructions + distance;
}

/* The first `count` instructions of the block are in the trace. */
void truth_retire(struct thread *t, const struct block *b, uint32_t count)
{
    if (count && t->instructions >= t->probe_at)
        probe(t, b->start);
    if (t->addresses)
        fwrite_unlocked(b->addresses, sizeof *b->addresses, count, t->addresses);
    t->instructions += count;
}

static void push(struct thread *t, struct frame frame)
{
    if (t->depth < MAX_FRAMES)
        t->frames[t->depth++] = frame;
}

void truth_call(struct thread *t, const struct block *b, struct block *callee)
{
    push(t, (struct frame){.return_address = b->end});
    if (is_traced(t)) {
        t->calls++;
        __atomic_fetch_add(&callee->entered_by_call, 1, __ATOMIC_RELAXED);
    }
}

/* Pops through the innermost frame with this return address, if there is one. */
static const struct frame *unwind(struct thread *t, uint64_t return_address)
{
    for (unsigned i = t->depth; i-- > 0;)
        if (t->frames[i].return_address == return_address) {
            t->depth = i;
            return &t->frames[i];
        }
    return NULL;
}

void truth_return(struct thread *t, uint64_t to)
{
    unwind(t, to);
}

void truth_signal(struct thread *t, const struct block *interrupted)
{
    push(t, (struct frame){.interrupted = interrupted});
}

const struct block *truth_sigreturn(struct thread *t)
{
    const struct frame *frame = unwind(t, 0);
    return frame ? frame->interrupted : NULL;
}
