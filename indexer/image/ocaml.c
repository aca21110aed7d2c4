#include "indexer/image/ocaml.h"

#include <ctype.h>
#include <elf.h>

/* A function's symbol ends in a number that only keeps it unique. */
static const char *end_of_name(const char *name)
{
    const char *stamp = strrchr(name, '_');
    bool numbered = stamp && stamp[1] && !stamp[1 + strspn(stamp + 1, "0123456789")];
    bool anonymous =
        numbered && stamp - name > 3 && !strncmp(stamp - 3, "fun", 3) && strchr("_.$", stamp[-4]);
    return numbered && !anonymous ? stamp : name + strlen(name);
}

char *ocaml_demangle(const char *symbol)
{
    if (strncmp(symbol, "caml", 4) != 0 || !isupper((unsigned char)symbol[4]) ||
        (!strstr(symbol, "__") && !strpbrk(symbol, ".$")))
        return NULL;
    struct buffer name = {0};
    for (const char *at = symbol + 4, *end = end_of_name(at); at < end; at++) {
        uint8_t character = (uint8_t)*at;
        if (at[0] == '_' && at[1] == '_' && at + 2 < end && name.count && *vec_last(&name) != '.') {
            character = '.';
            at++;
        } else if (at[0] == '$' && at[1] >= '2' && at[1] <= '7' && isxdigit((unsigned char)at[2])) {
            character = (uint8_t)strtoul((const char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        } else if (at[0] == '$') {
            character = '.';
        }
        vec_push(&name, character);
    }
    buffer_text(&name, "");
    return (char *)name.data;
}

/* A `try` starts by pushing its handler's address, and its body lies between there and the handler:
 * `lea handler(%rip), %r11; push %r11`, or `adr x16, handler`. */
uint64_t ocaml_try_size(struct bytes code, unsigned machine)
{
    bool is_arm = machine == EM_AARCH64;
    for (uint64_t size = is_arm ? 4 : 9; size <= bytes_left(&code); size += is_arm ? 4 : 1) {
        const uint8_t *at = code.end - size;
        uint32_t word;
        memcpy(&word, at + (is_arm ? 0 : 3), sizeof word);
        if (is_arm ? word == (0x10000010 | size << 3)
                   : word == size - 7 && !memcmp(at, "\x4c\x8d\x1d", 3) &&
                         !memcmp(at + 7, "\x41\x53", 2))
            return size;
    }
    return 0;
}
