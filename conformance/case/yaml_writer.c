#include "conformance/case/yaml_writer.h"

#include "interp/base/text.h"

#include <yaml.h>

enum { LINE_WIDTH = 120, BLOCK_LEVELS = 2 };

// The emitter quotes what its syntax demands. Words that a reader takes for a null or a merge are left to us.
static int add_text(yaml_document_t *document, const char *text) {
    yaml_scalar_style_t style = strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
    if (!*text || cf_spelled("~ null <<", text)) style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

static bool is_nested(json_t *container) {
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at))
        if (json_is_object(json_object_iter_value(at))) return true;
    return json_is_object(json_array_get(container, 0));
}

// The node's number; 0 if it fails.
static int add_value(yaml_document_t *document, json_t *value, size_t level) {
    if (json_is_string(value)) return add_text(document, json_string_value(value));
    if (json_is_integer(value)) return add_text(document, cf_format("%lld", json_integer_value(value)).text);
    const bool is_block = !level || (level < BLOCK_LEVELS && is_nested(value));
    int node =
        json_is_array(value)
            ? yaml_document_add_sequence(document, NULL,
                                         is_block ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE)
            : yaml_document_add_mapping(document, NULL, is_block ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE);
    for (size_t i = 0; node && i < json_array_size(value); i++) {
        const int item = add_value(document, json_array_get(value, i), level + 1);
        if (!item || !yaml_document_append_sequence_item(document, node, item)) node = 0;
    }
    for (void *at = json_object_iter(value); node && at; at = json_object_iter_next(value, at)) {
        const int key = add_text(document, json_object_iter_key(at));
        const int item = add_value(document, json_object_iter_value(at), level + 1);
        if (!key || !item || !yaml_document_append_mapping_pair(document, node, key, item)) node = 0;
    }
    return node;
}

bool cf_yaml_write(json_t *value, FILE *out) {
    yaml_document_t document;
    yaml_emitter_t emitter;
    if (!yaml_document_initialize(&document, NULL, NULL, NULL, true, true)) return false;
    if (!add_value(&document, value, 0) || !yaml_emitter_initialize(&emitter)) {
        yaml_document_delete(&document);
        return false;
    }
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_width(&emitter, LINE_WIDTH);
    yaml_emitter_set_unicode(&emitter, true);
    // Dumping releases the document.
    const bool written = yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter);
    yaml_emitter_delete(&emitter);
    return written;
}
