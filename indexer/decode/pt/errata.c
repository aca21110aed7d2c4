#include "indexer/decode/pt/errata.h"

/* As libipt 2.2 assigns them. Debian's libipt knows only the CPUs up to 2020. */
static const struct {
    unsigned errata;
    uint16_t family;
    uint8_t models[14]; /* up to a 0 */
} cpus[] = {
    {BDM70 | BDM64, 6, {0x3d, 0x47, 0x4f, 0x56}},
    {BDM70 | SKD007 | SKD022 | SKD010 | SKL014, 6, {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}},
    {BDM70 | SKD022 | SKL014, 6, {0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8}},
    {BDM70 | SKD022 | SKL014 | SKZ84, 6, {0x55, 0x6a, 0x6c}},
    {BDM70 | SKD022 | SKZ84, 6, {0x8f, 0xad, 0xae, 0xcf}},
    {BDM70 | SKD022 | SKZ84, 19, {1}},
    {BDM70 | SKD022 | APL11,
     6,
     {0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5}},
    {BDM70 | SKD022 | APL11, 18, {1, 3}},
    {APL11 | APL12, 6, {0x5c, 0x5f}},
    {APL11, 6, {0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd}},
};

unsigned pt_errata_of(const struct pt_settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        for (const uint8_t *model = cpus[i].models; *model; model++)
            if (cpus[i].family == settings->family && *model == settings->model)
                return cpus[i].errata;
    return 0;
}
