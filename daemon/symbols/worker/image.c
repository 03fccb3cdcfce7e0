#include "daemon/symbols/worker/image.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "common/array.h"
#include "daemon/symbols/worker/supply.h"

#define CHECKSUM_BYTES_MAX ((size_t)512 << 20)

static void read_build_id(struct image *image) {
    const void *id;
    const ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);

    for (ssize_t i = 0; i < size && 2 * size < BUILD_ID_TEXT_SIZE; i++)
        snprintf(image->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

/* libelf allocates for every section that the header claims. A count of 0 with a table means that
 * the count is too large for the header. */
static bool has_sane_header(const uint8_t *bytes, size_t size) {
    Elf64_Ehdr wide;
    Elf32_Ehdr narrow;

    if (size < sizeof(wide) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&wide, bytes, sizeof(wide));
    memcpy(&narrow, bytes, sizeof(narrow));
    const bool is_wide = bytes[EI_CLASS] == ELFCLASS64;
    const size_t count = is_wide ? wide.e_shnum : narrow.e_shnum;
    return bytes[EI_DATA] == (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB) &&
           count <= IMAGE_SECTIONS_MAX &&
           (count > 0 || (is_wide ? wide.e_shoff : narrow.e_shoff) == 0);
}

static void release_bytes(const struct image *image) {
    if (image->storage == IMAGE_MAPPED)
        munmap((void *)image->bytes, image->size);
    else if (image->storage == IMAGE_ALLOCATED)
        free((void *)image->bytes);
}

/* Takes over the bytes. */
static struct image *image_new(struct image source) {
    CLEANUP(image_freep) struct image *image = malloc(sizeof(*image));
    if (!image) {
        release_bytes(&source);
        return NULL;
    }

    *image = source;
    elf_version(EV_CURRENT);
    if (!has_sane_header(image->bytes, image->size) ||
        !(image->elf = elf_memory((char *)image->bytes, image->size)) ||
        !gelf_getehdr(image->elf, &image->header))
        return NULL;
    read_build_id(image);
    return MOVE(image);
}

struct image *image_map(int fd) {
    struct stat status;

    if (supply_stat(fd, &status) < 0)
        return NULL;
    const size_t size = (size_t)status.st_size;
    const void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    return image_new((struct image){.bytes = bytes, .size = size, .storage = IMAGE_MAPPED});
}

struct image *image_borrow(const void *bytes, size_t size) {
    return image_new((struct image){.bytes = bytes, .size = size, .storage = IMAGE_BORROWED});
}

struct image *image_unpack(const struct image *outer) {
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    CLEANUP(freep) uint8_t *bytes = NULL;
    size_t capacity = 0;
    GElf_Shdr section;

    if (!image_find_section(outer, SHT_PROGBITS, ".gnu_debugdata", &section) ||
        lzma_stream_decoder(&stream, 2 * IMAGE_UNPACKED_MAX, 0) != LZMA_OK ||
        !(stream.next_in = image_range(outer, section.sh_offset, section.sh_size)))
        return NULL;
    stream.avail_in = section.sh_size;

    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && stream.total_out < IMAGE_UNPACKED_MAX &&
           ARRAY_RESERVE(bytes, capacity, stream.total_out + BUFSIZ) == 0) {
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = capacity - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    if (result != LZMA_STREAM_END)
        return NULL;
    return image_new(
        (struct image){.bytes = MOVE(bytes), .size = stream.total_out, .storage = IMAGE_ALLOCATED});
}

void image_free(struct image *image) {
    if (!image)
        return;
    elf_end(image->elf);
    release_bytes(image);
    free(image);
}

void image_shed(const struct image *image) {
    if (image && image->storage == IMAGE_MAPPED)
        madvise((void *)image->bytes, image->size, MADV_DONTNEED);
}

Elf_Scn *image_find_section(const struct image *image, uint32_t type, const char *name,
                            GElf_Shdr *ret_header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, ret_header) || ret_header->sh_type != type)
            continue;
        if (!name)
            return section;
        const char *found = elf_strptr(image->elf, image->header.e_shstrndx, ret_header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

const uint8_t *image_range(const struct image *image, uint64_t offset, uint64_t size) {
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

const char *image_debuglink(const struct image *image, uint32_t *ret_crc) {
    GElf_Shdr section;

    if (!image_find_section(image, SHT_PROGBITS, ".gnu_debuglink", &section) ||
        section.sh_size <= sizeof(*ret_crc))
        return NULL;
    const uint8_t *bytes = image_range(image, section.sh_offset, section.sh_size);
    const size_t name_size = section.sh_size - sizeof(*ret_crc);
    if (!bytes || !memchr(bytes, '\0', name_size))
        return NULL;
    memcpy(ret_crc, bytes + name_size, sizeof(*ret_crc));
    return (const char *)bytes;
}

bool image_matches_debug(const struct image *image, const struct image *debug) {
    uint32_t crc;

    if (*image->build_id)
        return strcmp(image->build_id, debug->build_id) == 0;
    return image_debuglink(image, &crc) && debug->size <= CHECKSUM_BYTES_MAX &&
           crc32_z(0, debug->bytes, debug->size) == crc;
}
