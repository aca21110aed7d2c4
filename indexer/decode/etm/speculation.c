#include "indexer/decode/etm/speculation.h"

/* Far more than a core has in flight. Past it, the oldest packet counts as committed. */
enum { MAX_WAITING_PACKETS = 1 << 12 };

static bool always_holds(const struct etm_packet *packet)
{
    return packet->kind >= ETM_TIMESTAMP;
}

/* Delivers up to `most` elements of the oldest packet, and says how many. */
static uint32_t deliver_oldest(struct etm_speculation *speculation, uint64_t most)
{
    struct etm_packet *oldest = &speculation->waiting.data[speculation->first], part = *oldest;
    part.elements = (uint32_t)MIN_OF(most, oldest->elements);
    if (oldest->kind == ETM_ATOMS && part.elements < sizeof part.atoms * 8) {
        part.atoms = (part.atoms & ((1U << part.elements) - 1)) | 1U << part.elements;
        oldest->atoms >>= part.elements;
    }
    oldest->elements -= part.elements;
    speculation->depth -= part.elements;
    speculation->first += !oldest->elements;
    speculation->deliver(speculation->context, &part);
    return part.elements;
}

static void commit(struct etm_speculation *speculation, uint64_t elements)
{
    while (elements)
        elements -= deliver_oldest(speculation, elements);
}

static void remove_at(struct etm_speculation *speculation, size_t place)
{
    struct etm_packet *packet = &speculation->waiting.data[place];
    memmove(packet, packet + 1, (--speculation->waiting.count - place) * sizeof *packet);
}

static void cancel(struct etm_speculation *speculation, uint32_t elements)
{
    speculation->depth -= elements;
    for (size_t place = speculation->waiting.count; elements;) {
        struct etm_packet *packet = &speculation->waiting.data[--place];
        uint32_t cancelled = MIN_OF(elements, packet->elements);
        elements -= cancelled;
        packet->elements -= cancelled;
        if (packet->kind == ETM_ATOMS)
            packet->atoms =
                (packet->atoms & ((1U << packet->elements) - 1)) | 1U << packet->elements;
        if (!packet->elements && !always_holds(packet) && packet->kind != ETM_TRACE_INFO)
            remove_at(speculation, place);
    }
}

/* The newest atom was wrong, and so is any address that it led to. */
static bool mispredict(struct etm_speculation *speculation)
{
    for (size_t place = speculation->waiting.count; place-- > speculation->first;) {
        struct etm_packet *packet = &speculation->waiting.data[place];
        if (packet->kind == ETM_ADDRESS)
            packet->address = UNKNOWN;
        if (packet->kind == ETM_ATOMS && packet->elements)
            packet->atoms ^= 1U << (packet->elements - 1);
        if (packet->kind == ETM_ATOMS || packet->kind == ETM_UNSEEN)
            return true;
    }
    return false;
}

static void hold(struct etm_speculation *speculation, const struct etm_packet *packet)
{
    if (speculation->first > speculation->waiting.count / 2) {
        speculation->waiting.count -= speculation->first;
        memmove(speculation->waiting.data, speculation->waiting.data + speculation->first,
                speculation->waiting.count * sizeof *packet);
        speculation->first = 0;
    }
    vec_push(&speculation->waiting, *packet);
    speculation->depth += packet->elements;
}

static bool needs_no_commit(const struct etm_speculation *speculation,
                            const struct etm_packet *packet)
{
    if (packet->elements)
        return !speculation->max_depth;
    return always_holds(packet) || (packet->kind == ETM_ADDRESS && !packet->has_context);
}

bool etm_speculation_add(struct etm_speculation *speculation, const struct etm_packet *packet)
{
    if (packet->commit > speculation->depth)
        return false;
    commit(speculation, packet->commit);
    if (packet->kind == ETM_TRACE_INFO && packet->value)
        hold(speculation,
             &(struct etm_packet){.kind = ETM_UNSEEN, .elements = (uint32_t)packet->value});
    if (etm_speculation_is_empty(speculation) && needs_no_commit(speculation, packet))
        speculation->deliver(speculation->context, packet);
    else if (packet->kind != ETM_NOTHING)
        hold(speculation, packet);
    if (speculation->depth > speculation->max_depth)
        commit(speculation, speculation->depth - speculation->max_depth);
    while (speculation->waiting.count - speculation->first > MAX_WAITING_PACKETS)
        deliver_oldest(speculation, UINT32_MAX);
    if (packet->cancel > speculation->depth)
        return false;
    cancel(speculation, packet->cancel);
    return !packet->mispredict || mispredict(speculation);
}

void etm_speculation_discard(struct etm_speculation *speculation, bool at_end)
{
    for (size_t place = speculation->first; place < speculation->waiting.count; place++) {
        const struct etm_packet *packet = &speculation->waiting.data[place];
        bool ends_transaction = packet->kind == ETM_TX_COMMIT || packet->kind == ETM_TX_ABORT;
        if (always_holds(packet) || (at_end && ends_transaction))
            speculation->deliver(speculation->context, packet);
        else if (at_end && packet->kind != ETM_ADDRESS && packet->kind != ETM_TRACE_INFO)
            break;
    }
    speculation->waiting.count = speculation->first = speculation->depth = 0;
}
