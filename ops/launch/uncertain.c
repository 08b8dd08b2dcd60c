#include "ops/launch/uncertain.h"

void cf_launch_print_uncertain(const cf_ptx_report *report, const char *indent, FILE *out) {
    if (report->evidence == CF_ASSUMED && !report->doubt_count) {
        fprintf(out, "%sassumed: the rule of ", indent);
        cf_print_text(report->weakest.text, out);
        fputc('\n', out);
    }
    for (const cf_ptx_doubt *doubt = report->doubts; doubt < report->doubts + report->doubt_count; doubt++) {
        fprintf(out, "%suncertain: line %" PRIu32 " of the PTX", indent, doubt->line);
        if (doubt->source.text[0]) cf_print_text(cf_format(" (%s)", doubt->source.text).text, out);
        fputs(": ", out);
        cf_print_text(doubt->reason.text, out);
        fputc('\n', out);
    }
    if (report->omitted_doubts) fprintf(out, "%suncertain: %zu more lines\n", indent, report->omitted_doubts);
}
