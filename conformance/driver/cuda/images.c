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
    const void *const *inputs; // In version 2, the fat binaries that were linked into it, up to a NULL.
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

// `other_sm` is that of any PTX that it does have, or 0.
static int no_ptx(const cf_image_ptx *out, int sm, uint32_t other_sm, cf_error *error) {
    const cf_text other_way = other_sm ? cf_format(", or pass --target sm_%" PRIu32, other_sm) : (cf_text){0};
    cf_error_set(error, CF_NOWHERE,
                 "%s has no PTX that sm_%d can run, and the emulated GPU runs no machine code; build it anew under "
                 "'conform emulate' with -arch=sm_%d%s",
                 out->name.text, sm, sm, other_way.text);
    return CU_ERROR_NO_BINARY_FOR_GPU;
}

static bool mentions(span text, const char *words) {
    return text.size && memmem(text.bytes, text.size, words, strlen(words));
}

// The executor links texts that follow one another.
static bool append_lines(span lines, cf_image_ptx *out) {
    const size_t start = out->text ? strlen(out->text) + 1 : 0;
    char *text = realloc(out->text, start + lines.size + 1);
    if (!text) return false;
    if (start) text[start - 1] = '\n';
    for (size_t i = 0; i < lines.size; i++) text[start + i] = (char)(lines.bytes[i] ? lines.bytes[i] : '\n');
    text[start + lines.size] = '\0';
    out->text = text;
    return true;
}

static bool append_pragma(const char *line, cf_image_ptx *out) {
    return append_lines((span){(const uint8_t *)line, strlen(line)}, out);
}

bool cf_image_add_options(cf_ptx_options options, cf_image_ptx *out) {
    return (!options.no_fmad || append_pragma(".pragma " CF_NO_FMAD_PRAGMA ";", out)) &&
           (!options.no_optimisation || append_pragma(".pragma " CF_NO_OPTIMISATION_PRAGMA ";", out));
}

// The tools record ptxas's options in these spellings.
static bool append_recorded_options(span recorded, cf_image_ptx *out) {
    const cf_ptx_options options = {.no_fmad = mentions(recorded, "-fmad false") || mentions(recorded, "-fmad=false"),
                                    .no_optimisation = mentions(recorded, "-O0 ") || mentions(recorded, "-O 0 ") ||
                                                       mentions(recorded, "-opt-level 0") ||
                                                       mentions(recorded, "-opt-level=0")};
    return cf_image_add_options(options, out);
}

static int from_text(span text, span recorded_options, cf_image_ptx *out, cf_error *error) {
    text.size = strnlen((const char *)text.bytes, text.size);
    return append_lines(text, out) && append_recorded_options(recorded_options, out) ? CU_SUCCESS
                                                                                     : out_of_memory(error);
}

// A linker keeps the section of each input, as NAME.NUMBER.
static bool is_named(span names, uint32_t offset, const char *name) {
    const size_t length = strlen(name);
    if (!holds(names, offset, length + 1) || memcmp(names.bytes + offset, name, length) != 0) return false;
    return names.bytes[offset + length] == '\0' || names.bytes[offset + length] == '.';
}

typedef struct {
    span file, names;
    Elf64_Ehdr header;
} cubin;

// Finds the next section of that name, from `*index` on. A malformed one ends the search with `*index` short of the
// end.
static bool next_section(const cubin *in, const char *name, size_t *index, span *out) {
    for (Elf64_Shdr section; *index < in->header.e_shnum; ++*index) {
        if (!read_at(in->file, in->header.e_shoff + *index * sizeof section, &section, sizeof section)) return false;
        if (!is_named(in->names, section.sh_name, name)) continue;
        if (!holds(in->file, section.sh_offset, section.sh_size)) return false;
        *out = (span){in->file.bytes + section.sh_offset, section.sh_size};
        ++*index;
        return true;
    }
    return false;
}

// Each tool leaves a note with its options, and a linker keeps those of its inputs in their order. This takes the next
// one of a ptxas that was told to keep the PTX.
static span take_note(span *notes) {
    for (Elf64_Nhdr header; read_at(*notes, 0, &header, sizeof header);) {
        const size_t size = sizeof header + cf_round_up(header.n_namesz, 4) + cf_round_up(header.n_descsz, 4);
        const span note = {notes->bytes, CF_MIN(size, notes->size)};
        *notes = (span){notes->bytes + note.size, notes->size - note.size};
        if (mentions(note, "ptxas") &&
            (mentions(note, "-lineinfo") || mentions(note, "-generate-line-info") || mentions(note, "-g ")))
            return note;
    }
    return (span){0};
}

// With -lineinfo a cubin keeps its PTX, with a NUL for each line's end and without the lines that name the source.
static int from_cubin(span file, span recorded_options, int sm, cf_image_ptx *out, cf_error *error) {
    cubin in = {file};
    Elf64_Shdr table;
    if (!read_at(file, 0, &in.header, sizeof in.header) ||
        !read_at(file, in.header.e_shoff + in.header.e_shstrndx * sizeof table, &table, sizeof table) ||
        !holds(file, table.sh_offset, table.sh_size))
        return malformed(error);
    in.names = (span){file.bytes + table.sh_offset, table.sh_size};
    span notes = {0}, lines;
    size_t index = 0, texts = 0;
    next_section(&in, ".note.nv.tkinfo", &(size_t){0}, &notes);
    for (; next_section(&in, ".nv_debug_ptx_txt", &index, &lines); texts++) {
        const span note = take_note(&notes);
        if (!append_lines(lines, out) || !append_recorded_options(note.size ? note : recorded_options, out))
            return out_of_memory(error);
    }
    if (index < in.header.e_shnum) return malformed(error);
    return texts ? CU_SUCCESS : no_ptx(out, sm, 0, error);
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
    const span options = {start, entry->header_size};
    const int status =
        entry->kind == PTX_ENTRY ? from_text(code, options, out, error) : from_cubin(code, options, sm, out, error);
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
        uint32_t ptx_sm = 0;
        for (size_t at = 0; at < entries.size; at += entry.header_size + entry.size) {
            if (!read_at(entries, at, &entry, sizeof entry) || entry.header_size < sizeof entry ||
                !holds(entries, at + entry.header_size, entry.size))
                return malformed(error);
            if (entry.kind == PTX_ENTRY) ptx_sm = entry.sm;
            take_name(&entry, entries.bytes + at, out);
            if (rank_of(&entry, sm) >= ceiling || rank_of(&entry, sm) <= rank_of(&best, sm)) continue;
            best = entry;
            best_start = entries.bytes + at;
        }
        if (!best_start) return no_ptx(out, sm, ptx_sm, error);
        const int status = from_entry(&best, best_start, sm, out, error);
        if (status != CU_ERROR_NO_BINARY_FOR_GPU) return status;
        ceiling = rank_of(&best, sm);
    }
}

static bool starts_with(span image, uint32_t magic) {
    return image.size >= sizeof magic && strncmp((const char *)image.bytes, (const char *)&magic, sizeof magic) == 0;
}

// The inputs have the source's lines, and PTX for later GPUs. One from a library may have only machine code.
static bool take_inputs(const wrapper *linked, int sm, cf_image_ptx *out) {
    cf_image_ptx all = *out;
    bool has_all = linked->version == 2 && linked->inputs && *linked->inputs && !out->text;
    for (size_t i = 0; has_all && linked->inputs[i]; i++)
        has_all = from_fat_binary((span){linked->inputs[i], SIZE_MAX}, sm, &all, &(cf_error){0}) == CU_SUCCESS;
    if (has_all) *out = all;
    if (all.text != out->text) free(all.text);
    return has_all;
}

int cf_image_find_ptx(const void *bytes, size_t size, int sm, cf_image_ptx *out, cf_error *error) {
    uint32_t elf_magic;
    memcpy(&elf_magic, ELFMAG, sizeof elf_magic);
    span image = {bytes, size};
    out->name = cf_format("a module");
    if (size == SIZE_MAX && starts_with(image, WRAPPER_MAGIC)) {
        if (take_inputs(bytes, sm, out)) return CU_SUCCESS;
        image.bytes = ((const wrapper *)bytes)->data;
    }
    if (starts_with(image, FAT_MAGIC)) return from_fat_binary(image, sm, out, error);
    if (starts_with(image, elf_magic)) return from_cubin(image, (span){0}, sm, out, error);
    return from_text(image, (span){0}, out, error);
}
