#include "indexer/image/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

enum { ROOM_BYTES = 256 << 20 };

/* Each returns the plain size, or 0. */
static size_t unpack_xz(struct bytes packed, uint8_t *room)
{
    uint64_t memory_limit = ROOM_BYTES;
    size_t used = 0, size = 0;
    lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &used,
                                                bytes_left(&packed), room, &size, ROOM_BYTES);
    return result == LZMA_OK ? size : 0;
}

static size_t unpack_zstd(struct bytes packed, uint8_t *room)
{
    size_t size = ZSTD_decompress(room, ROOM_BYTES, packed.at, bytes_left(&packed));
    return ZSTD_isError(size) ? 0 : size;
}

static size_t unpack_gzip(struct bytes packed, uint8_t *room)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    size_t size = 0;
    bool ok =
        decompressor && !libdeflate_gzip_decompress(decompressor, packed.at, bytes_left(&packed),
                                                    room, ROOM_BYTES, &size);
    libdeflate_free_decompressor(decompressor);
    return ok ? size : 0;
}

uint8_t *decompress(struct bytes packed, size_t *size)
{
    static const struct {
        char magic[3];
        size_t (*decompress)(struct bytes packed, uint8_t *room);
    } formats[] = {{"\xfd\x37", unpack_xz}, {"\x28\xb5", unpack_zstd}, {"\x1f\x8b", unpack_gzip}};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (bytes_left(&packed) < 2 || memcmp(packed.at, formats[i].magic, 2) != 0)
            continue;
        uint8_t *room = mmap(NULL, ROOM_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED)
            return NULL;
        *size = formats[i].decompress(packed, room);
        if (*size && mremap(room, ROOM_BYTES, *size, 0) != MAP_FAILED)
            return room;
        munmap(room, ROOM_BYTES);
    }
    return NULL;
}
