#include "conformance/case/yaml_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <yaml.h>

enum { MAX_BYTES = 64 << 20, MAX_DEPTH = 64, MAX_KEYS = 4096, MAX_ANCHORS = 4096 };

// `weight` counts the nodes and characters that a walk would meet, and `height` the levels, aliases expanded.
typedef struct {
    cf_node node;
    size_t weight, height;
} tree;

typedef struct {
    const char *name;
    tree value;
} anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    FILE *stream;
    const char *path;
    cf_arena *arena;
    size_t bytes_read;
    cf_error error;
    bool spoiled; // The document has an error, but the parser can go on.
    anchor *anchors;
    size_t anchor_count, aliased;
    cf_node *pending; // The children of every open collection.
    size_t pending_count, pending_room;
} reader;

static int read_bytes(void *context, unsigned char *buffer, size_t size, size_t *out_size) {
    reader *in = context;
    *out_size = fread(buffer, 1, size, in->stream);
    in->bytes_read += *out_size;
    return !ferror(in->stream) && in->bytes_read <= MAX_BYTES;
}

static cf_location place(const reader *in, yaml_mark_t mark) {
    return (cf_location){in->path, (uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

// libyaml gives only a byte offset for bad encoding.
static cf_location place_of_byte(const reader *in, size_t offset) {
    cf_location where = {in->path, 1, 1};
    if (fseek(in->stream, 0, SEEK_SET) != 0) return where;
    for (size_t i = 0; i < offset; i++) {
        const bool newline = fgetc(in->stream) == '\n';
        where.line += newline;
        where.column = newline ? 1 : where.column + 1;
    }
    return where;
}

static bool refuse_size(reader *in) {
    cf_error_set(&in->error, place(in, in->parser.mark), "a case file may have at most 64 MiB");
    return cf_hint(&in->error, "put large tensors in a safetensors or .npy file");
}

static bool advance(reader *in) {
    const yaml_parser_t *parser = &in->parser;
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event)) return true;
    if (ferror(in->stream)) return cf_fail(&in->error, (cf_location){in->path}, "cannot read it: %s", strerror(errno));
    if (in->bytes_read > MAX_BYTES) return refuse_size(in);
    if (parser->error == YAML_READER_ERROR)
        return cf_fail(&in->error, place_of_byte(in, parser->problem_offset), "this is not UTF-8 text: %s",
                       parser->problem);
    cf_error_set(&in->error, place(in, parser->problem_mark), "invalid YAML: %s",
                 parser->problem ? parser->problem : "out of memory");
    if (parser->context)
        cf_error_hint(&in->error,
                      "%s that starts at line %zu, column %zu; indent with spaces, and quote text that holds "
                      "any of : , [ ] { }",
                      parser->context, parser->context_mark.line + 1, parser->context_mark.column + 1);
    return false;
}

static bool push(reader *in, cf_node node) {
    if (in->pending_count == in->pending_room) {
        const size_t room = CF_MAX(2 * in->pending_room, 256U);
        cf_node *larger = realloc(in->pending, room * sizeof node);
        if (!larger) return cf_fail(&in->error, node.where, "out of memory");
        in->pending = larger;
        in->pending_room = room;
    }
    in->pending[in->pending_count++] = node;
    return true;
}

// The pairs of the open mapping, which start at `first`.
static cf_node open_map(const reader *in, size_t first) {
    const uint32_t count = (uint32_t)((in->pending_count - first) / 2);
    return (cf_node){.kind = CF_MAP, .items = count ? in->pending + first : NULL, .count = count};
}

static void spoil(reader *in, cf_location where, const char *format, const char *text) {
    if (!in->spoiled) cf_error_set(&in->error, where, format, text);
    in->spoiled = true;
}

static bool push_pair(reader *in, size_t first, cf_node key, cf_node value, bool merged) {
    const cf_node map = open_map(in, first);
    if (key.kind != CF_SCALAR) {
        spoil(in, key.where, "a key must be %s", "a single value");
        return true;
    }
    if (cf_node_get(&map, key.text)) {
        if (!merged) spoil(in, key.where, "duplicate key: '%.80s' stands twice", key.text);
        return true;
    }
    if (map.count == MAX_KEYS) return cf_fail(&in->error, key.where, "a mapping may have at most %d keys", MAX_KEYS);
    return push(in, key) && push(in, value);
}

// YAML's `<<: *base`: adds the pairs whose keys the mapping lacks.
static bool merge(reader *in, size_t first, const cf_node *sources) {
    for (size_t i = 0; i < (sources->kind == CF_LIST ? sources->count : 1); i++) {
        const cf_node *source = sources->kind == CF_LIST ? &sources->items[i] : sources;
        if (source->kind != CF_MAP) spoil(in, source->where, "'%s' takes a mapping or a list of them", "<<");
        for (size_t pair = 0; source->kind == CF_MAP && pair < source->count; pair++)
            if (!push_pair(in, first, *cf_node_key(source, pair), *cf_node_value(source, pair), true)) return false;
    }
    return true;
}

static bool read_tree(reader *in, size_t depth, tree *out);

static bool read_child(reader *in, size_t depth, tree *parent, cf_node *out) {
    tree child;
    if (!read_tree(in, depth + 1, &child)) return false;
    parent->weight += child.weight;
    parent->height = CF_MAX(parent->height, child.height + 1);
    *out = child.node;
    return true;
}

static bool read_collection(reader *in, size_t depth, tree *out) {
    const bool is_map = in->event.type == YAML_MAPPING_START_EVENT;
    const size_t first = in->pending_count;
    cf_node item, value, merged = {.kind = CF_LIST};
    for (;;) {
        if (!advance(in)) return false;
        if (in->event.type == YAML_MAPPING_END_EVENT || in->event.type == YAML_SEQUENCE_END_EVENT) break;
        if (!read_child(in, depth, out, &item)) return false;
        if (is_map && !(advance(in) && read_child(in, depth, out, &value))) return false;
        if (is_map && item.kind == CF_SCALAR && strcmp(item.text, "<<") == 0) {
            if (merged.count) spoil(in, item.where, "duplicate key: '%s' stands twice", item.text);
            merged = value;
        } else if (!(is_map ? push_pair(in, first, item, value, false) : push(in, item))) {
            return false;
        }
    }
    if (!merge(in, first, &merged)) return false;
    const size_t count = in->pending_count - first;
    cf_node *items = cf_alloc(in->arena, count, sizeof *items, &in->error);
    if (!items) return false;
    if (count) memcpy(items, in->pending + first, count * sizeof *items);
    in->pending_count = first;
    out->node.kind = is_map ? CF_MAP : CF_LIST;
    out->node.items = items;
    out->node.count = (uint32_t)(is_map ? count / 2 : count);
    return true;
}

static bool read_scalar(reader *in, tree *out) {
    const char *text = (const char *)in->event.data.scalar.value;
    const size_t length = in->event.data.scalar.length;
    if (strlen(text) != length) spoil(in, out->node.where, "text may not hold %s", "a NUL character");
    const bool null = in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && cf_spelled("~ null", text);
    char *copy = cf_alloc(in->arena, length + 1, 1, &in->error);
    if (copy && !null) memcpy(copy, text, length);
    out->node.text = copy;
    out->node.quotes = in->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    out->weight += length / CF_CHARACTERS_PER_VALUE;
    return copy;
}

static bool read_alias(reader *in, size_t depth, tree *out) {
    const cf_location where = out->node.where;
    const char *name = (const char *)in->event.data.alias.anchor;
    size_t i = in->anchor_count;
    while (i && strcmp(in->anchors[i - 1].name, name) != 0) i--;
    if (!i) {
        spoil(in, where, "no anchor '&%.80s' is complete before this alias in the same document", name);
        out->node.text = "";
        return true;
    }
    *out = in->anchors[i - 1].value;
    in->aliased += out->weight;
    if (in->aliased > CF_MAX_EXPANSION)
        return cf_fail(&in->error, where, "this file's aliases expand to over 2^24 values");
    return depth + out->height <= MAX_DEPTH || cf_fail(&in->error, where, "nested deeper than %d levels", MAX_DEPTH);
}

static bool read_tree(reader *in, size_t depth, tree *out) {
    const yaml_event_t *event = &in->event;
    *out = (tree){.node.where = place(in, event->start_mark), .weight = 1};
    if (depth > MAX_DEPTH) return cf_fail(&in->error, out->node.where, "nested deeper than %d levels", MAX_DEPTH);
    if (event->type == YAML_ALIAS_EVENT) return read_alias(in, depth, out);

    const bool scalar = event->type == YAML_SCALAR_EVENT;
    const yaml_char_t *label = scalar ? event->data.scalar.anchor : event->data.sequence_start.anchor;
    if (event->type == YAML_MAPPING_START_EVENT) label = event->data.mapping_start.anchor;
    const char *name = label ? cf_arena_format(in->arena, &in->error, "%s", (const char *)label) : NULL;
    if ((label && !name) || !(scalar ? read_scalar(in, out) : read_collection(in, depth, out))) return false;
    if (!name) return true;
    if (in->anchor_count == MAX_ANCHORS)
        return cf_fail(&in->error, out->node.where, "a case may have at most %d anchors", MAX_ANCHORS);
    in->anchors = cf_grow(in->arena, in->anchors, in->anchor_count, sizeof(anchor), &in->error);
    if (in->anchors) in->anchors[in->anchor_count++] = (anchor){name, *out};
    return in->anchors;
}

static bool read_documents(reader *in, cf_document_handler *handler, void *context) {
    // The tree of 64 MiB can take gigabytes. Only a pipe has to be read that far to be refused.
    struct stat status;
    if (fstat(fileno(in->stream), &status) == 0 && status.st_size > MAX_BYTES) return refuse_size(in);
    while (advance(in)) {
        if (in->event.type == YAML_STREAM_END_EVENT) return true;
        if (in->event.type != YAML_DOCUMENT_START_EVENT) continue;
        in->spoiled = false;
        in->anchor_count = 0;
        tree *root = cf_alloc(in->arena, 1, sizeof *root, &in->error);
        if (!root || !advance(in) || !read_tree(in, 0, root)) return false;
        const bool empty = root->node.kind == CF_SCALAR && !root->node.text[0] && !in->spoiled;
        if (!empty && !handler(context, in->spoiled ? NULL : &root->node, &in->error)) return true;
    }
    return false;
}

void cf_yaml_read(FILE *stream, const char *path, cf_arena *arena, cf_document_handler *handler, void *context) {
    reader in = {.stream = stream, .path = path, .arena = arena};
    cf_error_set(&in.error, (cf_location){path}, "out of memory");
    const bool ready = yaml_parser_initialize(&in.parser);
    if (ready) yaml_parser_set_input(&in.parser, read_bytes, &in);
    if (!ready || !read_documents(&in, handler, context)) handler(context, NULL, &in.error);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    free(in.pending);
}

typedef struct {
    const cf_node *document;
    cf_error *error;
} single_document;

static bool take_single(void *context, const cf_node *document, const cf_error *problem) {
    single_document *single = context;
    if (!document) *single->error = *problem;
    if (document && single->document)
        cf_error_set(single->error, document->where, "only one YAML document may stand here");
    single->document = single->document ? NULL : document;
    return single->document;
}

const cf_node *cf_yaml_parse(const char *text, const char *path, cf_arena *arena, cf_error *error) {
    single_document single = {NULL, error};
    FILE *stream = fmemopen((void *)text, strlen(text), "r");
    cf_error_set(error, (cf_location){path}, stream ? "it is empty" : "out of memory");
    if (!stream) return NULL;
    cf_yaml_read(stream, path, arena, take_single, &single);
    fclose(stream);
    return single.document;
}
