/* The bytes of an ELF file, in memory. Nothing in them is trusted. */
#pragma once

#include <gelf.h>

#include "common/cleanup.h"
#include "daemon/symbols/protocol.h"

#define IMAGE_SECTIONS_MAX 4096
#define IMAGE_UNPACKED_MAX ((size_t)64 << 20)

struct image {
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    enum { IMAGE_BORROWED, IMAGE_MAPPED, IMAGE_ALLOCATED } storage;
    GElf_Ehdr header;
    char build_id[BUILD_ID_TEXT_SIZE]; /* in hex, or "" */
};

/* Each returns NULL for what is not ELF, and without memory. */
struct image *image_map(int fd);
struct image *image_borrow(const void *bytes, size_t size);
/* The MiniDebugInfo inside another. */
struct image *image_unpack(const struct image *outer);

void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

/* Takes its pages out of this process's resident set. They come back from the page cache. */
void image_shed(const struct image *image);

/* The first section of this type, and of this name unless that is NULL. */
Elf_Scn *image_find_section(const struct image *image, uint32_t type, const char *name,
                            GElf_Shdr *ret_header);

/* NULL unless all of it is inside the file. */
const uint8_t *image_range(const struct image *image, uint64_t offset, uint64_t size);

/* The name and checksum of its debug file, or NULL. */
const char *image_debuglink(const struct image *image, uint32_t *ret_crc);

/* Whether `debug` was split off from the same build as `image`. */
bool image_matches_debug(const struct image *image, const struct image *debug);
