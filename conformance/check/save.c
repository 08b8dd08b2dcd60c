// A dump as a case file.
#include "conformance/case/draft.h"
#include "conformance/check/dump.h"

bool cf_dump_save(cf_dump *dump, const char *path, bool expects_outputs) {
    const cf_target *target = dump->test.program.target;
    const char *dot = strrchr(path, '.');
    // The path is one slip away from that of a tensor file, which must not be lost.
    if (!dot || !cf_spelled(".yaml .yml", dot))
        return cf_fail(&dump->test.error, CF_NOWHERE,
                       "the name of a case file ends in .yaml or .yml, but %.400s does not", path);
    cf_draft draft;
    cf_data_file data;
    bool saved = cf_draft_from(&draft, &dump->test);
    if (target != cf_targets && target == cf_built_in_target(target))
        json_object_set_new(draft.header, "target", json_string(target->name));
    draft.expected = dump->outputs;
    draft.expected_count = expects_outputs ? dump->output_count : 0;
    saved = saved && cf_draft_write(&draft, path, &data);
    if (!saved) dump->test.error = draft.error;
    cf_draft_release(&draft);
    return saved;
}
