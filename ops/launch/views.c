#include "ops/launch/views.h"

_Static_assert((int)CONFORM_MAX_VIEW_RANK <= (int)CF_MAX_VIEW_RANK,
               "a launch takes every view that the interface does");

static bool holds(const cf_ptx_argument *argument, uint64_t address) {
    return argument->size == sizeof address && memcmp(argument->data, &address, sizeof address) == 0;
}

bool cf_launch_take_views(cf_ptx_launch *launch, const conform_view *views, size_t count, cf_arena *arena,
                          cf_error *error) {
    if (!count) return true;
    cf_ptx_view *taken = cf_alloc(arena, count, sizeof *taken, error);
    if (!taken) return false;
    launch->views = taken;
    size_t next = 0;
    for (const conform_view *view = views; view < views + count; view++) {
        if (!view->name || !view->element_bytes || view->rank > CONFORM_MAX_VIEW_RANK)
            return cf_fail(error, CF_NOWHERE, "view %zu needs a name, its element's size and at most %d axes",
                           (size_t)(view - views), CONFORM_MAX_VIEW_RANK);
        size_t parameter = next;
        while (parameter < launch->argument_count && !holds(&launch->arguments[parameter], view->address)) parameter++;
        if (parameter == launch->argument_count) continue;
        next = parameter + 1;
        cf_ptx_view *out = &taken[launch->view_count++];
        *out = (cf_ptx_view){view->name, parameter, view->address, view->element_bytes, view->rank};
        memcpy(out->extents, view->shape, sizeof view->shape);
        memcpy(out->strides, view->strides, sizeof view->strides);
    }
    return true;
}
