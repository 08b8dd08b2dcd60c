// A dump's tensors, as a command line names them.
#include "conformance/check/dump.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

// [NAME=][[SHAPEx]DTYPE=@]FILE[:KEY]
typedef struct {
    const char *name, *path, *key;
    cf_dtype dtype;
    cf_shape shape;
    bool has_shape;
} argument;

static bool parse_type(const char *text, argument *out, cf_error *error) {
    const char *rest = text;
    for (char *end; isdigit((unsigned char)*rest); rest = end + (*end == 'x')) {
        cf_shape_append(&out->shape, strtoull(rest, &end, 10));
        out->has_shape = true;
    }
    return cf_node_dtype(&(cf_node){.text = rest}, "the dtype", &out->dtype, error) ||
           cf_hint(error, "write NAME=bf16=@FILE, or for a raw file NAME=4x2xbf16=@FILE");
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

// Both a path and a key may hold colons.
static char *find_key_separator(char *text) {
    for (char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        const bool found = exists(text);
        *colon = ':';
        if (found) return colon;
    }
    return strrchr(text, ':');
}

// A file's own name may hold any of the separators, so a path that exists is never split.
static bool parse_argument(cf_dump *dump, const char *word, argument *out) {
    cf_error *error = &dump->test.error;
    char *rest = cf_arena_format(&dump->test.arena, error, "%s", word);
    if (!rest) return false;
    char *equals = exists(rest) ? NULL : strchr(rest, '=');
    if (equals && !(equals[1] == '@' && cf_dtype_find(cf_format("%.*s", (int)(equals - rest), rest).text))) {
        *equals = '\0';
        out->name = rest;
        rest = equals + 1;
    }
    char *typed = exists(rest) ? NULL : strstr(rest, "=@");
    if (typed) {
        *typed = '\0';
        if (!parse_type(rest, out, error)) return false;
        rest = typed + 2;
    }
    if (*rest == '@' && !exists(rest)) rest++;
    char *colon = exists(rest) ? NULL : find_key_separator(rest);
    if (colon) {
        *colon = '\0';
        out->key = colon + 1;
    }
    out->path = rest;
    if (out->name || (cf_is_container(rest) && !colon)) return true;
    const char *file = strrchr(rest, '/') ? strrchr(rest, '/') + 1 : rest;
    const char *name =
        colon ? out->key : cf_arena_format(&dump->test.arena, error, "%.*s", (int)strcspn(file, "."), file);
    if (name && (colon || cf_dump_role(dump, name) != CF_NO_ROLE)) out->name = name;
    return name;
}

static bool load(cf_dump *dump, const argument *from, cf_dtype dtype, cf_tensor *tensor) {
    const cf_tensor_request request = {from->path, from->key, dtype, from->has_shape ? &from->shape : NULL,
                                       .converted = &dump->converted};
    cf_stored_tensor stored;
    return cf_tensor_file_open(&request, &stored, tensor, &dump->test.arena, &dump->test.error) &&
           cf_tensor_file_load(&stored, tensor, &dump->test.arena, &dump->test.error);
}

static json_t *index_of(cf_dump *dump, const char *path) {
    return cf_container_index(&(cf_tensor_request){path, .converted = &dump->converted}, &dump->test.arena,
                              &dump->test.error);
}

// numpy has no bf16, so people widen it to save it.
static bool narrow(cf_dump *dump, const argument *from, cf_tensor *tensor) {
    if (cf_tensor_fits(tensor, from->dtype))
        return cf_tensor_convert(tensor, from->dtype, CF_NEAREST, &dump->test.arena, &dump->test.error);
    return !from->name || cf_fail(&dump->test.error, CF_NOWHERE, "%s holds %s values that %s cannot hold", from->path,
                                  cf_dtype_name(tensor->dtype), cf_dtype_name(from->dtype));
}

// A container's dtype is for those of its tensors that can have it.
static bool read_tensor(cf_dump *dump, const argument *from, cf_tensor *tensor) {
    if (load(dump, from, from->dtype, tensor)) {
        // Python's numbers are saved as f64. As an optional operand, such as a scale, one stands for an f32.
        const size_t role = (size_t)(tensor - dump->tensors);
        const bool is_number = tensor->dtype == CF_F64 && !tensor->shape.rank && dump->tensors->dtype != CF_F64 &&
                               role < CF_FIRST_RESULT && dump->op->optional_operands >> role & 1;
        return !is_number || cf_tensor_convert(tensor, CF_F32, CF_NEAREST, &dump->test.arena, &dump->test.error);
    }
    const cf_error refusal = dump->test.error;
    if (!from->dtype) return false;
    if (load(dump, from, CF_NO_DTYPE, tensor)) {
        const bool wider =
            cf_is_float(tensor->dtype) == cf_is_float(from->dtype) && cf_size(tensor->dtype) > cf_size(from->dtype);
        const bool always_f32 = !from->name && cf_spelled("lse max sum", tensor->name);
        if (wider && !always_f32) return narrow(dump, from, tensor);
        if (!from->name) return true;
    }
    dump->test.error = refusal;
    return false;
}

// The one key that stands for the role, or NULL.
static bool find_key(cf_dump *dump, json_t *index, const char *path, size_t role, const char **out) {
    const char *name = cf_role_name(dump->op, role);
    *out = NULL;
    for (void *at = json_object_iter(index); at; at = json_object_iter_next(index, at)) {
        const char *key = json_object_iter_key(at);
        if (cf_dump_role(dump, key) != role) continue;
        if (*out) {
            cf_error_set(&dump->test.error, CF_NOWHERE, "in %s, both '%s' and '%s' can stand for '%s'", path, *out, key,
                         name);
            return cf_hint(&dump->test.error, "choose one, as in %s=%s:%s", name, path, key);
        }
        *out = key;
    }
    return true;
}

static bool is_numbers(const char *text) {
    return *text && !text[strspn(text, "[], +-.e0123456789")] && strpbrk(text, "0123456789") && !exists(text);
}

static bool read_named(cf_dump *dump, argument from) {
    if (!from.key && !from.dtype && is_numbers(from.path)) return cf_dump_add_numbers(dump, from.name, from.path);
    cf_tensor *tensor = cf_dump_add(dump, from.name);
    if (!tensor) return false;
    if (from.key || !cf_is_container(from.path)) return read_tensor(dump, &from, tensor);
    json_t *index = index_of(dump, from.path);
    const bool read = index && find_key(dump, index, from.path, (size_t)(tensor - dump->tensors), &from.key) &&
                      read_tensor(dump, &from, tensor);
    json_decref(index);
    return read;
}

static void drop_overridden(cf_dump *dump, json_t *index, const char *path, size_t role) {
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe(index, next, key, entry) {
        if (cf_dump_role(dump, key) != role) continue;
        cf_dump_note(dump, "not used from %s: %s, since '%s' is named", path, key, cf_role_name(dump->op, role));
        json_object_del(index, key);
    }
}

static bool read_keys(cf_dump *dump, argument from, json_t *index, uint64_t named_roles) {
    for (size_t role = 0; role < CF_ROLE_COUNT; role++) {
        if (!cf_role_name(dump->op, role)) continue;
        if (named_roles >> role & 1) {
            drop_overridden(dump, index, from.path, role);
            continue;
        }
        if (!find_key(dump, index, from.path, role, &from.key)) return false;
        if (!from.key) continue;
        cf_tensor *tensor = cf_dump_add(dump, from.key);
        if (!tensor) return cf_hint(&dump->test.error, "choose one, as in %s=%s:%s", from.key, from.path, from.key);
        if (!read_tensor(dump, &from, tensor)) return false;
        json_object_del(index, from.key);
    }
    return cf_dump_read_other_keys(dump, from.path, index);
}

static void drop_ignored(cf_dump *dump, json_t *index, const char *path, const char *pattern) {
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe(index, next, key, entry) {
        if (strcmp(pattern, key) != 0 && fnmatch(pattern, key, 0) != 0) continue;
        cf_dump_note(dump, "ignored in %s: %s", path, key);
        json_object_del(index, key);
    }
}

bool cf_dump_read_files(cf_dump *dump, char *const words[], size_t count, const char *const ignored[],
                        size_t ignored_count) {
    argument *arguments = cf_alloc(&dump->test.arena, count, sizeof *arguments, &dump->test.error);
    uint64_t named_roles = 0;
    if (!arguments) return false;
    for (size_t role = 0; role < CF_ROLE_COUNT; role++)
        named_roles |= (uint64_t)(dump->tensors[role].name != NULL) << role;
    dump->overriding_attributes = dump->attributes.count;
    for (size_t i = 0; i < count; i++) {
        if (!parse_argument(dump, words[i], &arguments[i])) return false;
        if (!arguments[i].name) continue;
        if (!read_named(dump, arguments[i])) return false;
        named_roles |= (uint64_t)1 << cf_dump_role(dump, arguments[i].name);
    }
    for (const argument *container = arguments; container < arguments + count; container++) {
        if (container->name) continue;
        json_t *index = index_of(dump, container->path);
        for (const argument *other = arguments; other < arguments + count; other++)
            if (other->key && strcmp(other->path, container->path) == 0) json_object_del(index, other->key);
        for (size_t i = 0; i < ignored_count; i++) drop_ignored(dump, index, container->path, ignored[i]);
        const bool read = index && read_keys(dump, *container, index, named_roles);
        json_decref(index);
        if (!read) return false;
    }
    dump->overriding_attributes = 0;
    return true;
}
