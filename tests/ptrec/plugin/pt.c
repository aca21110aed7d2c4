/* The Intel PT encoder. */
#include "recorder.h"

enum { TSC_PER_CTC = 100, MTC_SHIFT = 3, CORE_RATIO = 24 };
enum { TIP_PGD = 0x01, TIP = 0x0d, TIP_PGE = 0x11, FUP = 0x1d, TSC = 0x19, MTC = 0x59 };
enum { PSBEND = 0x2302, TMA = 0x7302, CBR = 0x0302, OVF = 0xf302 };
enum { MODE_64_BIT = 0x0199, MODE_NO_TRANSACTION = 0x2099 };

static void put_cyc(struct cpu *c)
{
    if (!settings.cyc)
        return;
    uint64_t n = c->tsc - c->pt.cyc_at;
    c->pt.cyc_at = c->tsc;
    put(c, (n > 31 ? 7 : 3) | (n & 31) << 3, 1);
    for (n >>= 5; n; n >>= 7)
        put(c, (n > 127) | (n & 127) << 1, 1);
}

static void flush_tnt(struct cpu *c)
{
    if (c->pt.tnt > 1) {
        put_cyc(c);
        put(c, c->pt.tnt << 1, 1);
    }
    c->pt.tnt = 1;
}

static void put_tnt(struct cpu *c, bool taken)
{
    c->pt.tnt = c->pt.tnt << 1 | taken;
    if (c->pt.tnt >= 64)
        flush_tnt(c);
}

static void put_ip(struct cpu *c, unsigned opcode, uint64_t ip)
{
    uint64_t changed = ip ^ c->pt.last_ip;
    unsigned form = changed >> 32 || !c->pt.last_ip ? 3 : changed >> 16 ? 2 : 1;
    put(c, opcode | form << 5, 1);
    put(c, ip, form * 2);
    c->pt.last_ip = ip;
}

static void put_tip(struct cpu *c, unsigned opcode, uint64_t ip)
{
    flush_tnt(c);
    put_cyc(c);
    put_ip(c, opcode, ip);
}

static void put_time(struct cpu *c)
{
    uint64_t ctc = c->tsc / TSC_PER_CTC;
    c->pt.cyc_at = c->tsc;
    c->pt.mtc = ctc >> MTC_SHIFT;
    put(c, TSC | c->tsc << 8, 8);
    put(c, TMA | (ctc & 0xffff) << 16 | c->tsc % TSC_PER_CTC << 40, 7);
    put(c, CBR | CORE_RATIO << 16, 4);
}

/* ip is 0 while tracing is disabled. */
static void put_psb(struct cpu *c, uint64_t ip)
{
    flush_tnt(c);
    c->synced_at = c->bytes;
    c->pt.last_ip = c->pt.depth = 0;
    put(c, 0x8202820282028202, 8);
    put(c, 0x8202820282028202, 8);
    put_time(c);
    if (ip) {
        put(c, MODE_NO_TRANSACTION, 2);
        put(c, MODE_64_BIT, 2);
        put_ip(c, FUP, ip);
    }
    put(c, PSBEND, 2);
}

/* A recording of the whole system keeps tracing across a switch, so there is no PSB. */
static void pt_switch_in(struct cpu *c)
{
    if (settings.system_wide && c->bytes)
        put_time(c);
    else
        put_psb(c, 0);
}

static void pt_advance(struct cpu *c, uint64_t tsc)
{
    for (uint64_t due; (due = ((c->pt.mtc + 1) << MTC_SHIFT) * TSC_PER_CTC) <= tsc;) {
        flush_tnt(c);
        c->tsc = due;
        put_cyc(c);
        put(c, MTC | (++c->pt.mtc & 0xff) << 8, 2);
    }
    c->tsc = tsc;
}

static void pt_enter_user(struct cpu *c, uint64_t ip)
{
    put(c, MODE_64_BIT, 2);
    put_tip(c, TIP_PGE, ip);
}

static void put_return(struct cpu *c, uint64_t to)
{
    struct pt_state *pt = &c->pt;
    if (!settings.noretcomp && pt->depth && pt->returns[--pt->top % RETURN_STACK] == to) {
        pt->depth--;
        put_tnt(c, true);
    } else {
        pt->depth = 0; /* perf pops here and libipt does not, so no older call may be relied on */
        put_tip(c, TIP, to);
    }
}

static bool pt_branch(struct cpu *c, const struct block *b, uint64_t to)
{
    /* The hardware does not remember a call of the next instruction. */
    if (b->kind == INDIRECT_CALL || (b->kind == CALL && to != b->end)) {
        c->pt.returns[c->pt.top++ % RETURN_STACK] = b->end;
        c->pt.depth += c->pt.depth < RETURN_STACK;
    }
    if (b->kind == CONDITIONAL)
        put_tnt(c, to == b->target);
    else if (b->kind == RETURN)
        put_return(c, to);
    else if (is_indirect(b))
        put_tip(c, TIP, to);
    else
        return false;
    return true;
}

static void pt_syscall(struct cpu *c, uint64_t ip)
{
    (void)ip;
    flush_tnt(c);
    put_cyc(c);
    put(c, TIP_PGD, 1);
}

static void pt_interrupt(struct cpu *c, uint64_t ip)
{
    flush_tnt(c);
    put_ip(c, FUP, ip);
    put(c, TIP_PGD, 1);
}

static void pt_overflow(struct cpu *c, uint64_t ip, uint64_t tsc)
{
    flush_tnt(c);
    put(c, OVF, 2);
    c->pt.last_ip = c->pt.depth = 0;
    c->tsc = tsc;
    put_time(c);
    put_ip(c, FUP, ip);
}

const struct encoder pt_encoder = {
    .suffix = "pt",
    .sync_bytes = 16384,
    .record_bytes = 1 << 21,
    .switch_in = pt_switch_in,
    .advance = pt_advance,
    .enter_user = pt_enter_user,
    .branch = pt_branch,
    .sync = put_psb,
    .syscall = pt_syscall,
    .interrupt = pt_interrupt,
    .stop = pt_interrupt,
    .overflow = pt_overflow,
};
