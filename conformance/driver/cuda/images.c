#include "conformance/driver/cuda/images.h"

#include "conformance/runners/cuda/abi.h"

#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#define WRAPPER_MAGIC UINT32_C(0x466243b1)
#define FAT_MAGIC UINT32_C(0xba55ed50)

enum { PTX_ENTRY = 1, CUBIN_ENTRY = 2 };
enum { BY_LZ4 = 0x2000, BY_ZSTD = 0x8000, FOR_ONE_ARCHITECTURE = 0x100000, FOR_ONE_FAMILY = 0x200000 };
enum { LARGEST_CODE = 1 << 30 };

typedef struct {
    uint32_t magic, version;
    const void *data;
} wrapper;

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} fat_header;

// The source file's name and the options for ptxas follow it, within `header_size`.
typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, options_offset, code_version, sm, name_offset, name_size;
    uint64_t flags, reserved, full_size;
} fat_entry;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} span;

static bool holds(span whole, uint64_t offset, uint64_t size) {
    return offset <= whole.size && size <= whole.size - offset;
}

static bool read_at(span whole, uint64_t offset, void *out, size_t size) {
    return holds(whole, offset, size) && memcpy(out, whole.bytes + offset, size);
}

static int malformed(cf_error *error) {
    cf_error_set(error, CF_NOWHERE, "a module's image is cut short or malformed");
    return CU_ERROR_INVALID_IMAGE;
}

static int out_of_memory(cf_error *error) {
    cf_error_set(error, CF_NOWHERE, "out of memory");
    return CU_ERROR_OUT_OF_MEMORY;
}

static int no_ptx(const cf_image_ptx *out, int sm, cf_error *error) {
    cf_error_set(error, CF_NOWHERE,
                 "%s has no PTX that sm_%d can run, and the emulated GPU runs no machine code; build it under 'conform "
                 "emulate' with -arch=sm_%d, as one piece of device code and past any cache",
                 out->name.text, sm, sm);
    return CU_ERROR_NO_BINARY_FOR_GPU;
}

static bool mentions(span text, const char *words) {
    return text.size && memmem(text.bytes, text.size, words, strlen(words));
}

// The tools record ptxas's options in these spellings.
static void read_options(span recorded, cf_ptx_options *out) {
    out->no_fmad |= mentions(recorded, "-fmad false") || mentions(recorded, "-fmad=false");
    out->no_optimisation |= mentions(recorded, "-O0 ") || mentions(recorded, "-O 0 ") ||
                            mentions(recorded, "-opt-level 0") || mentions(recorded, "-opt-level=0");
}

static int from_text(span text, cf_image_ptx *out, cf_error *error) {
    out->text = strndup((const char *)text.bytes, text.size);
    return out->text ? CU_SUCCESS : out_of_memory(error);
}

// A linker numbers the section of each input, as NAME.NUMBER. Leaves `out` empty unless there is just one. False if the
// file is malformed.
static bool find_section(span file, const char *name, span *out) {
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    *out = (span){0};
    if (!read_at(file, 0, &header, sizeof header) ||
        !read_at(file, header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names) ||
        !holds(file, names.sh_offset, names.sh_size))
        return false;
    const span all_names = {file.bytes + names.sh_offset, names.sh_size};
    const size_t length = strlen(name);
    for (size_t i = 0, found = 0; i < header.e_shnum; i++) {
        if (!read_at(file, header.e_shoff + i * sizeof section, &section, sizeof section)) return false;
        if (!holds(all_names, section.sh_name, length + 1)) continue;
        const uint8_t *own = all_names.bytes + section.sh_name;
        if (memcmp(own, name, length) != 0 || (own[length] && own[length] != '.')) continue;
        if (!holds(file, section.sh_offset, section.sh_size)) return false;
        *out = found++ ? (span){0} : (span){file.bytes + section.sh_offset, section.sh_size};
    }
    return true;
}

// With -lineinfo a cubin keeps its PTX, with a NUL for each line's end and without the lines that name the source.
static int from_cubin(span file, int sm, cf_image_ptx *out, cf_error *error) {
    span text, tool;
    if (!find_section(file, ".nv_debug_ptx_txt", &text) || !find_section(file, ".note.nv.tkinfo", &tool))
        return malformed(error);
    if (!text.size) return no_ptx(out, sm, error);
    read_options(tool, &out->options);
    out->text = calloc(1, text.size + 1);
    if (!out->text) return out_of_memory(error);
    for (size_t i = 0; i < text.size; i++) out->text[i] = (char)(text.bytes[i] ? text.bytes[i] : '\n');
    return CU_SUCCESS;
}

static bool decompress(const fat_entry *entry, const uint8_t *packed, void *out) {
    if (entry->flags & BY_ZSTD)
        return ZSTD_decompress(out, entry->full_size, packed, entry->compressed_size) == entry->full_size;
    const int size = LZ4_decompress_safe((const char *)packed, out, (int)entry->compressed_size, (int)entry->full_size);
    return size == (int)entry->full_size;
}

static int from_entry(const fat_entry *entry, const uint8_t *start, int sm, cf_image_ptx *out, cf_error *error) {
    span code = {start + entry->header_size, entry->size};
    uint8_t *unpacked = NULL;
    if (entry->flags & (BY_LZ4 | BY_ZSTD)) {
        if (entry->compressed_size > CF_MIN(entry->size, LARGEST_CODE) || entry->full_size > LARGEST_CODE)
            return malformed(error);
        unpacked = malloc(entry->full_size + 1);
        if (!unpacked) return out_of_memory(error);
        if (!decompress(entry, code.bytes, unpacked)) {
            free(unpacked);
            return malformed(error);
        }
        code = (span){unpacked, entry->full_size};
    }
    read_options((span){start, entry->header_size}, &out->options);
    const int status = entry->kind == PTX_ENTRY ? from_text(code, out, error) : from_cubin(code, sm, out, error);
    free(unpacked);
    return status;
}

// 0 if the GPU could not run it. It takes the latest architecture, and then the most specific code. Of two that are
// alike, PTX is better than its cubin here.
static uint32_t rank_of(const fat_entry *entry, int sm) {
    const bool is_same_family = entry->sm / 10 == (uint32_t)sm / 10;
    if ((entry->kind != PTX_ENTRY && entry->kind != CUBIN_ENTRY) || entry->sm > (uint32_t)sm) return 0;
    if (entry->flags & FOR_ONE_ARCHITECTURE && entry->sm != (uint32_t)sm) return 0;
    if ((entry->flags & FOR_ONE_FAMILY || entry->kind == CUBIN_ENTRY) && !is_same_family) return 0;
    const uint32_t specificity = entry->flags & FOR_ONE_ARCHITECTURE ? 2 : !!(entry->flags & FOR_ONE_FAMILY);
    return entry->sm << 3 | specificity << 1 | (entry->kind == PTX_ENTRY);
}

static void take_name(const fat_entry *entry, const uint8_t *start, cf_image_ptx *out) {
    if (!entry->name_size || !holds((span){start, entry->header_size}, entry->name_offset, entry->name_size)) return;
    out->name = cf_format("%.*s", (int)CF_MIN(entry->name_size, 200U), (const char *)start + entry->name_offset);
    cf_make_printable(out->name.text);
}

static int from_fat_binary(span image, int sm, cf_image_ptx *out, cf_error *error) {
    fat_header header;
    if (!read_at(image, 0, &header, sizeof header) || !holds(image, header.header_size, header.size))
        return malformed(error);
    const span entries = {image.bytes + header.header_size, header.size};
    // Each round tries the best entry below the last round's, since a cubin may turn out to have no PTX.
    for (uint32_t ceiling = UINT32_MAX;;) {
        fat_entry entry, best = {0};
        const uint8_t *best_start = NULL;
        for (size_t at = 0; at < entries.size; at += entry.header_size + entry.size) {
            if (!read_at(entries, at, &entry, sizeof entry) || entry.header_size < sizeof entry ||
                !holds(entries, at + entry.header_size, entry.size))
                return malformed(error);
            take_name(&entry, entries.bytes + at, out);
            if (rank_of(&entry, sm) >= ceiling || rank_of(&entry, sm) <= rank_of(&best, sm)) continue;
            best = entry;
            best_start = entries.bytes + at;
        }
        if (!best_start) return no_ptx(out, sm, error);
        const int status = from_entry(&best, best_start, sm, out, error);
        if (status != CU_ERROR_NO_BINARY_FOR_GPU) return status;
        ceiling = rank_of(&best, sm);
    }
}

static bool starts_with(span image, uint32_t magic) {
    return image.size >= sizeof magic && strncmp((const char *)image.bytes, (const char *)&magic, sizeof magic) == 0;
}

int cf_image_find_ptx(const void *bytes, size_t size, int sm, cf_image_ptx *out, cf_error *error) {
    uint32_t elf_magic;
    memcpy(&elf_magic, ELFMAG, sizeof elf_magic);
    span image = {bytes, size};
    *out = (cf_image_ptx){.name = {"a module"}};
    if (size == SIZE_MAX && starts_with(image, WRAPPER_MAGIC)) image.bytes = ((const wrapper *)bytes)->data;
    if (starts_with(image, FAT_MAGIC)) return from_fat_binary(image, sm, out, error);
    if (starts_with(image, elf_magic)) return from_cubin(image, sm, out, error);
    return from_text(image, out, error);
}
