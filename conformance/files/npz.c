// A zip archive with a .npy file for each key.
#include "conformance/files/tensor_file.h"

#include <unistd.h>
#include <zip.h>

static zip_t *open_archive(const cf_stored_tensor *stored, cf_error *error) {
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = zip_source_buffer_create(stored->bytes, stored->byte_count, 0, &problem);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
    if (!archive) {
        cf_error_set(error, stored->where, "%s is truncated, or not a .npz file: %s", stored->path,
                     zip_error_strerror(&problem));
        zip_source_free(source);
    }
    zip_error_fini(&problem);
    return archive;
}

static bool holds_none(zip_t *archive, zip_uint64_t number) {
    uint8_t bytes[512]; // numpy needs about 280.
    zip_file_t *file = zip_fopen_index(archive, number, 0);
    const zip_int64_t count = file ? zip_fread(file, bytes, sizeof bytes) : 0;
    if (file) zip_fclose(file);
    return count > 0 && (size_t)count < sizeof bytes && cf_npy_is_none(bytes, (size_t)count);
}

// A key that holds None is absent.
json_t *cf_npz_index(cf_stored_tensor *stored, cf_error *error) {
    zip_t *archive = open_archive(stored, error);
    if (!archive) return NULL;
    json_t *index = json_object();
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0), *extension = name ? strrchr(name, '.') : NULL;
        if (extension && strcmp(extension, ".npy") == 0 && !holds_none(archive, (zip_uint64_t)i))
            json_object_setn_new(index, name, (size_t)(extension - name), json_integer(i));
    }
    zip_discard(archive);
    return index;
}

static bool unpack(cf_stored_tensor *stored, zip_t *archive, zip_uint64_t number, const char *key, cf_arena *arena,
                   cf_error *error) {
    zip_stat_t status = {0};
    zip_stat_index(archive, number, 0, &status);
    if (status.size / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES) / 2)
        return cf_fail(error, stored->where, "in %s, '%.80s' unpacks to %.1f GiB, over half this machine's memory",
                       stored->path, key, (double)status.size / 0x1p30);
    // Asking for a byte more makes the library check the CRC.
    uint8_t *bytes = cf_alloc_buffer(arena, status.size + 1, stored->where, error);
    if (!bytes) return false;
    zip_file_t *file = zip_fopen_index(archive, number, 0);
    const bool whole = file && zip_fread(file, bytes, status.size) == (zip_int64_t)status.size &&
                       zip_fread(file, bytes + status.size, 1) == 0;
    if (!whole)
        cf_error_set(error, stored->where, "in %s, '%.80s' is damaged: %s", stored->path, key,
                     file ? zip_file_strerror(file) : zip_strerror(archive));
    if (file) zip_fclose(file);
    stored->bytes = bytes;
    stored->byte_count = status.size;
    return whole;
}

bool cf_npz_select(cf_stored_tensor *stored, json_t *entry, const char *key, cf_arena *arena, cf_error *error) {
    zip_t *archive = open_archive(stored, error);
    if (!archive) return false;
    const bool unpacked = unpack(stored, archive, (zip_uint64_t)json_integer_value(entry), key, arena, error);
    zip_discard(archive);
    return unpacked && cf_npy_parse(stored, error);
}
