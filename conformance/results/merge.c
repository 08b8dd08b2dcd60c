#include "conformance/results/merge.h"

static json_t *shard_field(const cf_results *results, const char *key) {
    return json_object_get(json_object_get(results->header, "shards"), key);
}

// 0 for a run that was not sharded.
static json_int_t shard_count(const cf_results *results) { return json_integer_value(shard_field(results, "of")); }

static cf_text describe_sharding(const cf_results *results) {
    return shard_count(results) ? cf_format("part of %lld shards", shard_count(results)) : cf_format("not sharded");
}

static bool same_text(const cf_results *a, const cf_results *b, const char *key) {
    return strcmp(cf_results_text(a, key), cf_results_text(b, key)) == 0;
}

static bool check_same_run(const cf_results *whole, const cf_results *part, cf_location where, cf_error *error) {
    if (!same_text(whole, part, "conform"))
        return cf_fail(error, where, "these results are from conform %s, but those before them from %s",
                       cf_results_text(part, "conform"), cf_results_text(whole, "conform"));
    if (shard_count(whole) != shard_count(part))
        return cf_fail(error, where, "these results are %s, but those before them are %s", describe_sharding(part).text,
                       describe_sharding(whole).text);
    if (!shard_count(whole) || same_text(whole, part, "selection")) return true;
    cf_error_set(error, where, "this shard was dealt from other cases than those before it");
    return cf_hint(error, "give every shard the same paths, --filter and --tag");
}

// Keeps the list in order.
static bool add_shard(json_t *held, json_t *shard, cf_location where, cf_error *error) {
    size_t place = json_array_size(held);
    while (place && json_integer_value(json_array_get(held, place - 1)) > json_integer_value(shard)) place--;
    if (place && json_equal(json_array_get(held, place - 1), shard))
        return cf_fail(error, where, "the results overlap: shard %lld is there twice", json_integer_value(shard));
    json_array_insert(held, place, shard);
    return true;
}

static void add_asked(cf_results *whole, const cf_results *part) {
    const json_t *more = json_object_get(part->header, "asked");
    if (more && !json_object_get(whole->header, "asked")) json_object_set_new(whole->header, "asked", json_array());
    json_t *asked = json_object_get(whole->header, "asked");
    for (size_t i = 0; i < json_array_size(more); i++) {
        bool known = false;
        for (size_t j = 0; j < json_array_size(asked); j++)
            known |= json_equal(json_array_get(asked, j), json_array_get(more, i));
        if (!known) json_array_append(asked, json_array_get(more, i));
    }
}

bool cf_merge_add(cf_results *whole, cf_results *part, const char *path, cf_error *error) {
    if (!whole->header) {
        *whole = *part;
        *part = (cf_results){0};
        return true;
    }
    if (!check_same_run(whole, part, (cf_location){path}, error)) return false;
    const json_t *held = shard_field(part, "held");
    for (size_t i = 0; i < json_array_size(held); i++)
        if (!add_shard(shard_field(whole, "held"), json_array_get(held, i), (cf_location){path}, error)) return false;
    if (!same_text(whole, part, "selection")) json_object_del(whole->header, "selection");
    if (!cf_results_complete(part)) json_object_set_new(whole->header, "complete", json_false());
    json_t *unavailable = json_object_get(part->header, "unavailable");
    if (unavailable && json_object_update_missing(json_object_get(whole->header, "unavailable"), unavailable) != 0)
        json_object_set(whole->header, "unavailable", unavailable);
    add_asked(whole, part);
    if (!cf_results_append(whole, part->rows, part->count, error)) return false;
    part->count = 0;
    return true;
}

bool cf_merge_finish(cf_results *whole, cf_text *out_missing, cf_error *error) {
    enum { SHOWN = 20 };
    const cf_row *twice = cf_results_arrange(whole);
    if (twice)
        return cf_fail(error, CF_NOWHERE, "the results overlap: %s on %s is there twice", twice->name, twice->runner);
    *out_missing = (cf_text){0};
    size_t found = 0, missing = 0;
    for (json_int_t shard = 1; shard <= shard_count(whole); shard++) {
        if (json_integer_value(json_array_get(shard_field(whole, "held"), found)) == shard)
            found++;
        else if (++missing <= SHOWN)
            cf_append(out_missing, "%s%lld", missing > 1 ? ", " : "", shard);
    }
    if (missing > SHOWN) cf_append(out_missing, " and %zu more", missing - SHOWN);
    if (missing)
        json_object_set_new(whole->header, "complete", json_false());
    else
        json_object_del(whole->header, "shards");
    return true;
}
