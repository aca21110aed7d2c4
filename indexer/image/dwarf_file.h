/* Hands libdw only the sections that lines need, already inflated: by itself it would inflate
 * every one, several times slower, and open files that the DWARF names without checking them. */
#ifndef INDEXER_IMAGE_DWARF_FILE_H
#define INDEXER_IMAGE_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "indexer/image/binary.h"

enum { DWARF_SECTIONS = 10 };

struct dwarf_file {
    Dwarf *dwarf; /* NULL if the binary has no usable DWARF */
    Elf *view;
    struct view_image *image;
    uint8_t *copies[DWARF_SECTIONS];
};

/* `binary` must outlive the result. */
struct dwarf_file dwarf_file_open(const struct binary *binary);
void dwarf_file_close(struct dwarf_file *file);

#endif
