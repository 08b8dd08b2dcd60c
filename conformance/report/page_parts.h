// A page is fixed text around one block of JSON. Its script shows that data only through textContent.
#pragma once

#include <jansson.h>

// The assembler finds the file on the include path.
#define CF_EMBED(symbol, path)                                                                                         \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection");                         \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

// Prints the page up to the mark, and returns what follows that.
const char *cf_page_print_until(const char *page, const char *mark, FILE *out);
// So that it can stand in a script element. Releases the value.
void cf_page_print_json(json_t *value, FILE *out);
