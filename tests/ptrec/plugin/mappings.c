/* Logs each mapping when code in it is first translated. */
#include "qemu.h"
#include "recorder.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct mapping {
    struct mapping *next;
    uint64_t start, end;
};

static struct mapping *logged;

/* QEMU keeps AArch64's `mov x8, #139; svc #0` in a page of its own, where Linux has a vdso. */
static bool is_signal_trampoline(uint64_t address)
{
    static const uint32_t code[] = {0xd2801168, 0xd4000001};
    return !memcmp(guest_memory(address), code, sizeof code);
}

void log_mapping(uint64_t address)
{
    for (const struct mapping *m = logged; m; m = m->next)
        if (address >= m->start && address < m->end)
            return;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        abort();
    struct mapping *m = allocate(sizeof *m);
    uint64_t offset = 0;
    char line[2 * PATH_MAX], path[PATH_MAX] = "";
    while (address < m->start || address >= m->end) {
        if (!fgets(line, sizeof line, maps))
            abort();
        path[0] = 0;
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %4095[^\n]", &m->start,
               &m->end, &offset, path);
    }
    fclose(maps);
    const char *name = path[0] ? path : is_signal_trampoline(m->start) ? "[sigreturn]" : "//anon";
    log_line("map %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", m->start, m->end, offset, name);
    m->next = logged;
    logged = m;
}
