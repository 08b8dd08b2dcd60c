#include "conformance/files/input.h"

#include <errno.h>
#include <stdlib.h>

static char *read_stream(FILE *stream, size_t *out_size) {
    char *text = NULL;
    *out_size = 0;
    for (size_t room = 1 << 16;; room *= 2) {
        char *larger = realloc(text, room + 1);
        if (!larger) break;
        text = larger;
        *out_size += fread(text + *out_size, 1, room - *out_size, stream);
        text[*out_size] = '\0';
        if (ferror(stream)) break;
        if (feof(stream)) return text;
    }
    free(text);
    return NULL;
}

char *cf_read_text(const char *path, size_t *out_size, cf_error *error) {
    static const char mark[] = "\xef\xbb\xbf";
    FILE *stream = fopen(path, "rb");
    char *text = stream ? read_stream(stream, out_size) : NULL;
    if (!text) cf_error_set(error, (cf_location){path}, "cannot read the file: %s", strerror(errno));
    if (stream) fclose(stream);
    if (text && strncmp(text, mark, strlen(mark)) == 0) {
        *out_size -= strlen(mark);
        memmove(text, text + strlen(mark), *out_size + 1);
    }
    return text;
}
