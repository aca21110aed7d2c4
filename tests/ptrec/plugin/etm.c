/* The ETMv4 encoder: A64 at EL0, without speculation, cycle counts or a return stack. */
#include "recorder.h"

#include <string.h>

enum { TIMESTAMP_TICKS = 1000, MAX_ATOMS = 24 };
enum { TRACE_INFO = 0x000101, TIMESTAMP = 0x02, TRACE_ON = 0x04, EXCEPTION = 0x06 };
enum { OVERFLOW = 0x0500, EXCEPTION_CALL = 2, EXCEPTION_IRQ = 14 };
enum { WITH_CONTEXT = 0x85, SAME_ADDRESS = 0x90, SHORT = 0x95, LONG_32 = 0x9a, LONG_64 = 0x9d };
enum { CONTEXT_EL0_A64_NONSECURE = 0x30, CONTEXT_HAS_ID = 0x80 };

/* Writes the oldest atoms as one packet, the longest that fits them, and says how many. */
static unsigned put_atom_packet(struct cpu *c, uint32_t atoms, unsigned count)
{
    static const struct {
        uint8_t count, atoms, header;
    } patterns[] = {{5, 0x1e, 0xf5}, {5, 0x00, 0xd5}, {5, 0x0a, 0xd6}, {5, 0x15, 0xd7},
                    {4, 0x0e, 0xdc}, {4, 0x00, 0xdd}, {4, 0x0a, 0xde}, {4, 0x05, 0xdf}};
    static const uint8_t any_atoms[] = {[1] = 0xf6, [2] = 0xd8, [3] = 0xf8};

    unsigned taken = (unsigned)__builtin_ctz(~atoms);
    if (taken >= 3 && count >= 4) { /* a run of taken branches, then one of either kind */
        unsigned length = taken < count ? taken + 1 : count;
        put(c, (taken < count ? 0xe0 : 0xc0) | (length - 4), 1);
        return length;
    }
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        unsigned length = patterns[i].count;
        if (count >= length && atoms % (1U << length) == patterns[i].atoms) {
            put(c, patterns[i].header, 1);
            return length;
        }
    }
    unsigned length = count < 3 ? count : 3;
    put(c, any_atoms[length] | atoms % (1U << length), 1);
    return length;
}

static void flush_atoms(struct cpu *c)
{
    while (c->etm.atom_count) {
        unsigned written = put_atom_packet(c, c->etm.atoms, c->etm.atom_count);
        c->etm.atoms >>= written;
        c->etm.atom_count -= written;
    }
}

static void remember_address(struct cpu *c, uint64_t ip)
{
    uint64_t *recent = c->etm.addresses;
    recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = ip;
}

static void put_long_address(struct cpu *c, unsigned header, uint64_t ip, unsigned bytes)
{
    put(c, header, 1);
    put(c, (ip >> 2 & 0x7f) | (ip >> 9 & 0x7f) << 8 | ip >> 16 << 16, bytes);
}

static void put_address(struct cpu *c, uint64_t ip)
{
    const uint64_t *recent = c->etm.addresses;
    uint64_t changed = ip ^ recent[0], low = ip >> 2 & 0x7f;
    if (ip == recent[0] || ip == recent[1] || ip == recent[2])
        put(c, SAME_ADDRESS + (ip == recent[0] ? 0 : ip == recent[1] ? 1 : 2), 1);
    else if (changed >> 9 == 0)
        put(c, SHORT | low << 8, 2);
    else if (changed >> 17 == 0)
        put(c, SHORT | (0x80 | low) << 8 | (ip >> 9 & 0xff) << 16, 3);
    else if (changed >> 32 == 0)
        put_long_address(c, LONG_32, ip, 4);
    else
        put_long_address(c, LONG_64, ip, 8);
    remember_address(c, ip);
}

/* Only the bits that changed are written, seven a byte. */
static void put_timestamp(struct cpu *c)
{
    if (!settings.timestamps)
        return;
    flush_atoms(c);
    put(c, TIMESTAMP, 1);
    uint64_t rest = c->tsc, changed = c->etm.timestamp ? rest ^ c->etm.timestamp : UINT64_MAX;
    for (int bytes = 0; bytes < 8 && changed >> 7; bytes++, rest >>= 7, changed >>= 7)
        put(c, 0x80 | (rest & 0x7f), 1);
    put(c, rest & 0x7f, 1);
    c->etm.timestamp = c->tsc;
}

static void put_address_and_context(struct cpu *c, uint64_t ip)
{
    put_long_address(c, WITH_CONTEXT, ip, 8);
    remember_address(c, ip);
    put(c, CONTEXT_EL0_A64_NONSECURE | (settings.context_ids ? CONTEXT_HAS_ID : 0), 1);
    if (settings.context_ids)
        put(c, (uint64_t)c->tid, 4);
    put_timestamp(c);
}

static void put_alignment_and_info(struct cpu *c)
{
    flush_atoms(c);
    c->synced_at = c->bytes;
    memset(&c->etm, 0, sizeof c->etm);
    put(c, 0, 8);
    put(c, 0x80000000, 4);
    put(c, TRACE_INFO, 3);
}

static void put_exception(struct cpu *c, unsigned type, uint64_t return_address)
{
    flush_atoms(c);
    put(c, EXCEPTION | (type << 1 | 1) << 8, 2);
    put_address(c, return_address);
    put_timestamp(c);
}

static void etm_advance(struct cpu *c, uint64_t tsc)
{
    c->tsc = tsc;
}

static void etm_enter_user(struct cpu *c, uint64_t ip)
{
    put(c, TRACE_ON, 1);
    put_address_and_context(c, ip);
}

static bool etm_branch(struct cpu *c, const struct block *b, uint64_t to)
{
    if (b->kind == PLAIN)
        return false;
    uint32_t taken = b->kind != CONDITIONAL || to == b->target;
    c->etm.atoms |= taken << c->etm.atom_count++;
    if (is_indirect(b) || c->etm.atom_count == MAX_ATOMS)
        flush_atoms(c);
    if (is_indirect(b))
        put_address(c, to);
    if (c->tsc - c->etm.timestamp >= TIMESTAMP_TICKS)
        put_timestamp(c);
    return true;
}

static void etm_sync(struct cpu *c, uint64_t ip)
{
    put_alignment_and_info(c);
    put_address_and_context(c, ip);
}

static void etm_syscall(struct cpu *c, uint64_t ip)
{
    put_exception(c, EXCEPTION_CALL, ip);
}

static void etm_interrupt(struct cpu *c, uint64_t ip)
{
    put_exception(c, EXCEPTION_IRQ, ip);
}

static void etm_overflow(struct cpu *c, uint64_t ip, uint64_t tsc)
{
    flush_atoms(c);
    put(c, OVERFLOW, 2);
    c->tsc = tsc;
    put_alignment_and_info(c);
    etm_enter_user(c, ip);
}

const struct encoder etm_encoder = {
    .suffix = "etm",
    .sync_bytes = 4096,
    .record_bytes = UINT64_MAX, /* an ETR is read only when tracing stops */
    .switch_in = put_alignment_and_info,
    .advance = etm_advance,
    .enter_user = etm_enter_user,
    .branch = etm_branch,
    .sync = etm_sync,
    .syscall = etm_syscall,
    .interrupt = etm_interrupt,
    .stop = etm_interrupt,
    .overflow = etm_overflow,
};
