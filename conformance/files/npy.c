// A magic string, a version, a length, a Python dict literal of that length, then the data.
#include "conformance/files/tensor_file.h"

#include <ctype.h>
#include <stdlib.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, MAX_HEADER = 65535 };

// numpy's letter for the dtype. It has none for bf16 and narrower floats, which it saves as untyped.
static char kind_letter(cf_dtype dtype) {
    static const char letters[] = {[CF_FLOAT] = 'f', [CF_SIGNED] = 'i', [CF_UNSIGNED] = 'u', [CF_BOOLEAN] = 'b'};
    const bool untyped = dtype == CF_BF16 || cf_is_fp8(dtype) || cf_is_microscaling(dtype);
    return (char)(untyped ? 'V' : letters[cf_dtypes[dtype].kind]);
}

// The text after `'key':`, or an empty string.
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    if (*at) at++;
    return at + strspn(at, ": ");
}

static bool read_descr(cf_stored_tensor *stored, const char *text) {
    if (strnlen(text, 5) < 5 || text[0] != text[4] || !strchr("<>|=", text[1]) || !strchr("1248", text[3]))
        return false;
    stored->element_size = (size_t)(text[3] - '0');
    stored->big_endian = text[1] == '>';
    if (text[2] == 'V' || (text[2] == 'f' && stored->element_size == 1)) return true;
    for (cf_dtype dtype = CF_NO_DTYPE + 1; dtype < CF_DTYPE_COUNT; dtype++)
        if (kind_letter(dtype) == text[2] && cf_size(dtype) == stored->element_size) stored->dtype = dtype;
    return stored->dtype;
}

static bool read_shape(cf_shape *shape, const char *text) {
    if (*text != '(') return false;
    for (text++;;) {
        text += strspn(text, ", L");
        if (!isdigit((unsigned char)*text)) return *text == ')';
        char *end;
        cf_shape_append(shape, strtoull(text, &end, 10));
        text = end;
    }
}

bool cf_npy_parse(cf_stored_tensor *stored, cf_error *error) {
    const uint8_t *bytes = stored->bytes;
    if (stored->byte_count < MAGIC_SIZE + 6 || memcmp(bytes, magic, MAGIC_SIZE) != 0)
        return cf_fail(error, stored->where, "%s is truncated, or not a .npy file", stored->path);
    const unsigned version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return cf_fail(error, stored->where, "%s has .npy version %u; the known ones are 1 to 3", stored->path,
                       version);
    const size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
    size_t length = 0;
    memcpy(&length, bytes + MAGIC_SIZE + 2, length_size);
    if (length > stored->byte_count - start || length > MAX_HEADER)
        return cf_fail(error, stored->where, "%s is truncated or damaged: its header claims %zu bytes", stored->path,
                       length);

    char header[MAX_HEADER + 1];
    memcpy(header, bytes + start, length);
    header[length] = '\0';
    const char *descr = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    stored->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*descr || !(stored->fortran_order || strncmp(order, "False", 5) == 0) ||
        !read_shape(&stored->shape, value_of(header, "shape")))
        return cf_fail(error, stored->where, "the header of %s is damaged: it needs descr, fortran_order and shape",
                       stored->path);
    if (strncmp(descr, "'|O", 3) == 0) return cf_refuse_pickle(stored, error);
    if (!read_descr(stored, descr))
        return cf_fail(error, stored->where, "%s holds %.*s, which is not a plain number type", stored->path,
                       (int)CF_MIN(strcspn(descr, ","), 40U), descr);
    stored->bytes += start + length;
    stored->byte_count -= start + length;
    return true;
}

// numpy pickles an array of objects, with the list of them last. These are the endings of a list that holds None alone,
// in protocols 2 and 3, where a '?' stands for a number in the pickle's memo, and in the later ones.
bool cf_npy_is_none(const uint8_t *bytes, size_t count) {
    static const char *const endings[] = {"]q?Natq?b.", "]\x94Nat\x94"
                                                        "b."};
    if (!memmem(bytes, count, "'descr': '|O'", 13) || !memmem(bytes, count, "'shape': ()", 11)) return false;
    for (size_t i = 0; i < CF_COUNT(endings); i++) {
        const size_t length = strlen(endings[i]);
        const char *tail = (const char *)bytes + count - length;
        size_t same = 0;
        while (same < length && (endings[i][same] == '?' || endings[i][same] == tail[same])) same++;
        if (same == length) return true;
    }
    return false;
}

void cf_npy_write(const cf_tensor *tensor, FILE *out) {
    const size_t size = cf_size(tensor->dtype), start = MAGIC_SIZE + 4;
    const char letter = kind_letter(tensor->dtype);
    cf_text header = cf_format("{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                               size == 1 || letter == 'V' ? '|' : '<', letter, size);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++) cf_append(&header, "%zu,", tensor->shape.extent[axis]);
    cf_append(&header, ")}");
    const size_t length = cf_round_up(start + strlen(header.text) + 1, 64) - start;
    fprintf(out, "%s%c%c%c%c%-*s\n", magic, 1, 0, (int)(length & 0xff), (int)(length >> 8), (int)length - 1,
            header.text);
    cf_raw_write(tensor, out);
}
