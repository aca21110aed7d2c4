#include "indexer/derive/derivation.h"

bool derivation_advance(struct derivation *derivation, uint64_t instructions)
{
    const struct index_observer *observer = derivation->observer;
    if (!writer_check(derivation->writer, derivation->error))
        return false;
    derivation->done += instructions;
    double share =
        (double)MIN_OF(derivation->done, derivation->work) / (double)MAX_OF(derivation->work, 1);
    struct index_progress progress = {.bytes = (uint64_t)(share * (double)derivation->bytes),
                                      .total_bytes = derivation->bytes,
                                      .instructions = derivation->done};
    return !observer->progress || observer->progress(observer->context, &progress) ||
           fail(derivation->error, "stopped; nothing is written");
}

static bool goes_on(void *derivation)
{
    return derivation_advance(derivation, 0);
}

struct row_copy derivation_copy(struct derivation *derivation)
{
    return (struct row_copy){derivation->source, derivation->writer, derivation->error, goes_on,
                             derivation};
}
