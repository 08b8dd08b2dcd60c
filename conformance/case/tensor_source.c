#include "conformance/case/tensor_source.h"

#include "conformance/case/attribute_files.h"
#include "interp/base/parallel.h"
#include "interp/numbers/number_text.h"
#include "interp/numbers/real.h"

#include <math.h>

static const char *const source_keys[] = {"data", "bits", "fill", "iota", "random", "file"};

static bool find_source(cf_tensor_source *source, const cf_node *node, cf_error *error) {
    for (size_t kind = 0; kind < CF_COUNT(source_keys); kind++) {
        const cf_node *value = cf_node_get(node, source_keys[kind]);
        if (!value) continue;
        if (source->node)
            return cf_fail(error, value->where, "a tensor has one source, but '%s' has both %s and %s",
                           source->tensor->name, source_keys[source->kind], source_keys[kind]);
        source->kind = kind;
        source->node = value;
    }
    const cf_node *key = cf_node_get(node, "key");
    if (!source->node)
        return cf_fail(error, node->where, "'%s' needs one of data, bits, fill, iota, random and file",
                       source->tensor->name);
    return !key || source->kind == CF_FROM_FILE || cf_fail(error, key->where, "'key' goes with 'file' only");
}

static bool read_shape(const cf_node *node, cf_shape *shape, cf_error *error) {
    if (!cf_node_expect(node, CF_LIST, "shape", error)) return false;
    if (node->count > CF_MAX_RANK)
        return cf_fail(error, node->where, "this shape has %" PRIu32 " axes; the limit is %d", node->count,
                       CF_MAX_RANK);
    *shape = (cf_shape){0};
    for (size_t axis = 0; axis < node->count; axis++) {
        int64_t extent;
        if (!cf_node_int(&node->items[axis], "an extent", 0, INT64_MAX, &extent, error)) return false;
        cf_shape_append(shape, (size_t)extent);
    }
    return true;
}

// As the first item at each level has it.
static cf_shape written_shape(const cf_node *node) {
    cf_shape shape = {0};
    for (; node->kind == CF_LIST; node = node->items) {
        cf_shape_append(&shape, node->count);
        if (!node->count) break;
    }
    return shape;
}

static bool describe_literal(cf_tensor_source *source, cf_dtype dtype, const cf_shape *shape, cf_error *error) {
    cf_tensor *tensor = source->tensor;
    const cf_shape written = written_shape(source->node);
    if (!cf_tensor_describe(tensor, dtype, &written, error)) return false;
    const size_t count = tensor->count;
    if (!shape) return true;
    if (!cf_tensor_describe(tensor, dtype, shape, error)) return false;
    if (written.rank > 1 && !cf_shape_equal(&written, shape))
        return cf_fail(error, source->node->where, "the values are nested as %s, but the shape of '%s' is %s",
                       cf_shape_text(&written).text, tensor->name, cf_shape_text(shape).text);
    return count == tensor->count ||
           cf_fail(error, source->node->where, "%s has %zu value%s, but the shape %s of '%s' has %zu",
                   source_keys[source->kind], count, count == 1 ? "" : "s", cf_shape_text(shape).text, tensor->name,
                   tensor->count);
}

static bool check_fits(const cf_tensor_source *source, int64_t lowest, int64_t highest, cf_error *error) {
    const cf_dtype dtype = source->tensor->dtype;
    const int64_t ends[] = {lowest, highest};
    for (size_t i = 0; i < CF_COUNT(ends) && lowest <= highest; i++) {
        uint64_t bits;
        if (!cf_parse_number(dtype, cf_format("%" PRId64, ends[i]).text, &bits, source->node->where, error))
            return false;
    }
    return true;
}

static bool describe_range(cf_tensor_source *source, cf_error *error) {
    cf_random *random = &source->random;
    const cf_node *node = source->node, *low = cf_node_get(node, "low"), *high = cf_node_get(node, "high");
    if (random->distribution == CF_UNIFORM) {
        if (!cf_node_double(low, "low", &random->low, error) || !cf_node_double(high, "high", &random->high, error))
            return false;
        return (random->low <= random->high && isfinite(random->high - random->low)) ||
               cf_fail(error, node->where, "low and high must be finite, and in that order");
    }
    if (!high) return cf_fail(error, node->where, "integers needs 'high': it draws from low up to, but without, high");
    return cf_node_int(low, "low", INT64_MIN, INT64_MAX - 1, &random->lowest, error) &&
           cf_node_int(high, "high", random->lowest + 1, INT64_MAX, &random->past_end, error) &&
           check_fits(source, random->lowest, random->past_end - 1, error);
}

static bool describe_binades(cf_tensor_source *source, cf_error *error) {
    cf_random *random = &source->random;
    const cf_node *node = source->node, *low = cf_node_get(node, "low"), *high = cf_node_get(node, "high");
    if (!low || !high)
        return cf_fail(error, node->where, "binades needs 'low' and 'high': magnitudes run from 2^low up to 2^high");
    return cf_node_int(low, "low", -1022, 1023, &random->lowest, error) &&
           cf_node_int(high, "high", random->lowest + 1, 1024, &random->past_end, error);
}

static bool describe_random(cf_tensor_source *source, cf_error *error) {
    static const char *const names[] = {"uniform",
                                        "normal gaussian",
                                        "integers integer int randint",
                                        "permutation",
                                        "bits raw raw_bits",
                                        "edges edge",
                                        "binades",
                                        NULL};
    static const char *const keys[][5] = {{"dist", "seed", "low", "high"},
                                          {"dist", "seed", "mean", "std"},
                                          {"dist", "seed", "low", "high"},
                                          {"dist", "seed"},
                                          {"dist", "seed"},
                                          {"dist", "seed"},
                                          {"dist", "seed", "low", "high"}};
    const cf_node *node = source->node;
    cf_random *random = &source->random;
    int dist = -1;
    if (!cf_node_expect(node, CF_MAP, "random", error) ||
        !cf_node_choice(cf_node_get(node, "dist"), "dist", names, &dist, error))
        return false;
    if (dist < 0) return cf_fail(error, node->where, "random needs 'dist', as in {dist: normal, seed: 1}");
    *random = (cf_random){.distribution = (cf_distribution)dist, .high = 1, .deviation = 1};
    if (!cf_node_check_keys(node, keys[dist], "random", error) ||
        !cf_node_number(cf_node_get(node, "seed"), "seed", CF_U64, &random->seed, error))
        return false;
    if ((dist <= CF_NORMAL || dist == CF_BINADES) && !cf_is_float(source->tensor->dtype))
        return cf_fail(error, node->where, "this dist needs a float dtype; for %s use integers",
                       cf_dtype_name(source->tensor->dtype));
    if (dist == CF_BINADES) return describe_binades(source, error);
    if (dist == CF_UNIFORM || dist == CF_INTEGERS) return describe_range(source, error);
    if (dist == CF_PERMUTATION) return check_fits(source, 0, (int64_t)source->tensor->count - 1, error);
    return cf_node_double(cf_node_get(node, "mean"), "mean", &random->mean, error) &&
           cf_node_double(cf_node_get(node, "std"), "std", &random->deviation, error) &&
           ((isfinite(random->mean) && isfinite(random->deviation) && random->deviation >= 0) ||
            cf_fail(error, node->where, "mean and std must be finite, and std not negative"));
}

static bool describe_file(cf_tensor_source *source, const cf_node *node, cf_tensor_request request, cf_arena *arena,
                          cf_error *error) {
    if (!cf_node_text(cf_node_get(node, "key"), "key", &request.key, error)) return false;
    request.path = cf_path_beside_case(source->node, arena, error);
    return request.path && cf_tensor_file_open(&request, &source->stored, source->tensor, arena, error);
}

static bool describe_generated(cf_tensor_source *source, cf_dtype dtype, const cf_shape *shape, cf_error *error) {
    cf_tensor *tensor = source->tensor;
    if (!shape)
        return cf_fail(error, tensor->where, "'%s' needs a shape to go with %s", tensor->name,
                       source_keys[source->kind]);
    if (!cf_tensor_describe(tensor, dtype, shape, error)) return false;
    if (source->kind == CF_FROM_RANDOM) return describe_random(source, error);
    if (source->kind == CF_FROM_FILL) return cf_node_expect(source->node, CF_SCALAR, "fill", error);
    bool wanted = false;
    return cf_node_bool(source->node, "iota", &wanted, error) &&
           (wanted || cf_fail(error, source->node->where, "iota must be true, or be left out")) &&
           check_fits(source, 0, (int64_t)tensor->count - 1, error);
}

bool cf_source_describe(cf_tensor_source *source, const cf_node *node, cf_tensor *tensor, const cf_tensor *result,
                        cf_arena *arena, cf_error *error) {
    const char *const keys[] = {
        "dtype", "shape", "data", "bits", "fill", "iota", "random", "file", "key", result ? "compare" : NULL, NULL};
    const cf_node *shape_node = cf_node_get(node, "shape");
    cf_dtype dtype = result ? result->dtype : CF_NO_DTYPE;
    cf_shape stated = result ? result->shape : (cf_shape){0};
    *source = (cf_tensor_source){.tensor = tensor};
    if (!cf_node_check_keys(node, keys, cf_format("the tensor '%s'", tensor->name).text, error) ||
        !find_source(source, node, error) || !cf_node_dtype(cf_node_get(node, "dtype"), "dtype", &dtype, error) ||
        (shape_node && !read_shape(shape_node, &stated, error)))
        return false;
    if (result && (dtype != result->dtype || !cf_shape_equal(&stated, &result->shape)))
        return cf_fail(error, node->where, "this expects %s %s, but '%s' is %s", cf_dtype_name(dtype),
                       cf_shape_text(&stated).text, result->name, cf_tensor_text(result).text);
    const cf_shape *shape = result || shape_node ? &stated : NULL;
    if (source->kind == CF_FROM_FILE)
        return describe_file(source, node,
                             (cf_tensor_request){.dtype = dtype, .shape = shape, .where = source->node->where}, arena,
                             error);
    if (!dtype) return cf_fail(error, node->where, "'%s' needs a dtype", tensor->name);
    return (source->kind <= CF_FROM_BITS ? describe_literal : describe_generated)(source, dtype, shape, error);
}

static bool load_values(const cf_tensor_source *source, const cf_node *node, const cf_shape *written, size_t axis,
                        size_t *next, cf_error *error) {
    if (axis == written->rank) {
        uint64_t bits;
        if (!cf_node_expect(node, CF_SCALAR, "an element", error) ||
            !(source->kind == CF_FROM_BITS ? cf_parse_bits : cf_parse_number)(source->tensor->dtype, node->text, &bits,
                                                                              node->where, error))
            return false;
        cf_set(source->tensor, (*next)++, bits);
        return true;
    }
    if (node->kind != CF_LIST || node->count != written->extent[axis])
        return cf_fail(error, node->where, "the values are ragged: this must be a list of %zu, as the first one is",
                       written->extent[axis]);
    for (size_t i = 0; i < node->count; i++)
        if (!load_values(source, &node->items[i], written, axis + 1, next, error)) return false;
    return true;
}

static void load_iota(void *context, size_t begin, size_t end, size_t worker) {
    const cf_tensor *tensor = context;
    for (size_t i = begin; i < end; i++) cf_set(tensor, i, cf_from_int64(tensor->dtype, (int64_t)i));
}

static bool load_fill(const cf_tensor_source *source, cf_error *error) {
    const cf_tensor *tensor = source->tensor;
    uint64_t bits;
    if (!cf_parse_number(tensor->dtype, source->node->text, &bits, source->node->where, error)) return false;
    if (!bits || !tensor->count) return true; // New memory is zero.
    cf_set(tensor, 0, bits);
    for (size_t done = 1; done < tensor->count; done *= 2)
        memcpy(cf_element(tensor, done), tensor->data, CF_MIN(done, tensor->count - done) * cf_size(tensor->dtype));
    return true;
}

bool cf_source_load(const cf_tensor_source *source, cf_arena *arena, cf_error *error) {
    cf_tensor *tensor = source->tensor;
    if (source->kind == CF_FROM_FILE) return cf_tensor_file_load(&source->stored, tensor, arena, error);
    if (!cf_tensor_allocate(tensor, arena, error)) return false;
    switch (source->kind) {
    case CF_FROM_FILL: return load_fill(source, error);
    case CF_FROM_IOTA: cf_parallel_for(tensor->count, 1 << 16, load_iota, tensor, NULL); return true;
    case CF_FROM_RANDOM: cf_random_fill(&source->random, tensor); return true;
    default: {
        const cf_shape written = written_shape(source->node);
        return load_values(source, source->node, &written, 0, &(size_t){0}, error);
    }
    }
}
