#include "interp/ptx/instructions/printing.h"

enum { MAX_STRING = 4096, MAX_PRINTED = 1 << 20, MAX_WIDTH_DIGITS = 3 };

// A longer string is cut.
static bool read_string(cf_warp *warp, const cf_statement *call, uint32_t lane, uint64_t address, char *out,
                        size_t room) {
    size_t length = 0;
    for (; address && length + 1 < room; length++) {
        if (!cf_read_one(warp, call, lane, address + length, 1, &out[length])) return false;
        if (!out[length]) break;
    }
    out[length] = 0;
    return true;
}

static const char *skip_digits(const char *at) {
    return at + CF_MIN(strspn(at, "0123456789"), (size_t)MAX_WIDTH_DIGITS);
}

// The kernel's text never reaches the host's printf unchecked: only flags and numbers are passed on.
static bool print_argument(cf_warp *warp, const cf_statement *call, uint32_t lane, const char **format,
                           uint64_t *argument, FILE *out) {
    const char *start = *format, *at = skip_digits(start + 1 + CF_MIN(strspn(start + 1, "-+ #0"), 5U));
    if (*at == '.') at = skip_digits(at + 1);
    const size_t length_letters = strspn(at, "hlz");
    const char kind = at[length_letters];
    *format = at + length_letters + (kind != 0);
    if (!kind || !strchr("diuoxXcpsfFeEgGaA", kind)) {
        fwrite(start, 1, kind == '%' ? 1 : (size_t)(*format - start), out);
        return true;
    }
    const size_t size = strchr("diuoxXc", kind) && *at != 'l' && *at != 'z' ? 4 : 8;
    uint64_t value = 0;
    char string[MAX_STRING];
    *argument = cf_round_up(*argument, size) + size;
    if (!cf_read_one(warp, call, lane, *argument - size, (uint32_t)size, &value)) return false;
    cf_text rule = cf_format("%.*s", (int)(at - start), start);
    cf_append(&rule, "%s%c", strchr("diuoxX", kind) ? "ll" : "", kind);
    if (kind == 's' && !read_string(warp, call, lane, value, string, sizeof string)) return false;
    if (kind == 's')
        fprintf(out, rule.text, string);
    else if (kind == 'p')
        fprintf(out, "0x%" PRIx64, value);
    else if (kind == 'c')
        fprintf(out, rule.text, (int)value);
    else if (strchr("diuoxX", kind))
        fprintf(out, rule.text, (long long)cf_extend(value, *at == 'h' ? 16 : 8 * (unsigned)size, strchr("di", kind)));
    else
        fprintf(out, rule.text, cf_f64_from_bits(value));
    return true;
}

// As on a GPU, what goes past a buffer's size is lost.
bool cf_print(cf_warp *warp, const cf_statement *call, uint32_t lane, uint64_t format, uint64_t arguments) {
    char text[MAX_STRING];
    FILE *out = cf_journal_printer(warp->cluster->journal);
    if (!out) return cf_out_of_memory(warp->cluster);
    if (!read_string(warp, call, lane, format, text, sizeof text)) return false;
    for (const char *at = text; *at && ftell(out) < MAX_PRINTED;) {
        if (*at != '%')
            fputc(*at++, out);
        else if (!print_argument(warp, call, lane, &at, &arguments, out))
            return false;
    }
    return true;
}

bool cf_fail_assertion(cf_warp *warp, const cf_statement *call, uint32_t lane, uint64_t message, uint64_t file,
                       uint32_t line) {
    cf_text texts[2];
    return read_string(warp, call, lane, message, texts[0].text, sizeof *texts) &&
           read_string(warp, call, lane, file, texts[1].text, sizeof *texts) &&
           cf_fault(warp, call, lane, CF_PTX_TRAP, "the assertion '%s' failed at %s:%" PRIu32, texts[0].text,
                    texts[1].text, line);
}
