// The part of the audit library that makes NVRTC and nvJitLink keep the PTX in their cubins, by adding -lineinfo to the
// options that a program gives them. Numba and cuda.core load nothing else.
#include "conformance/driver/loader/loader.h"

#include <link.h>
#include <stddef.h>

enum { MOST_OPTIONS = 1024 };

// Both nvrtcCompileProgram and nvJitLinkCreate have this form.
typedef int entry_point(void *handle, int count, const char *const *options);

static int call_with_line_info(entry_point *theirs, void *handle, int count, const char *const *options) {
    static const char *const enough[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g", NULL};
    const char *amended[MOST_OPTIONS + 1] = {0};
    if (count < 0 || count > MOST_OPTIONS || (count && !options)) return theirs(handle, count, options);
    for (int i = 0; i < count; i++) amended[i] = options[i];
    if (has_any((char **)amended, enough)) return theirs(handle, count, options);
    amended[count] = "-lineinfo";
    return theirs(handle, count + 1, amended);
}

// A process may have several versions of each library, and every entry point needs a stand-in that knows it.
#define EACH_STAND_IN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define NAME(number) stand_in_##number,
#define DECLARE(number) static entry_point stand_in_##number;
#define DEFINE(number)                                                                                                 \
    static int stand_in_##number(void *handle, int count, const char *const *options) {                                \
        return call_with_line_info(originals[number], handle, count, options);                                         \
    }
EACH_STAND_IN(DECLARE)
static entry_point *const stand_ins[] = {EACH_STAND_IN(NAME)};
static entry_point *originals[sizeof stand_ins / sizeof *stand_ins];
EACH_STAND_IN(DEFINE)

// NOLINTBEGIN(readability-non-const-parameter,performance-no-int-to-ptr): link.h declares these.
EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie) {
    const char *file = file_name(map->l_name);
    return LA_FLG_BINDFROM | (starts_with(file, "libnvrtc") || starts_with(file, "libnvJitLink") ? LA_FLG_BINDTO : 0);
}

EXPORTED uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook, uintptr_t *defcook, unsigned *flags,
                                const char *name) {
    if (strcmp(name, "nvrtcCompileProgram") != 0 && strcmp(name, "nvJitLinkCreate") != 0 &&
        !starts_with(name, "__nvJitLinkCreate_"))
        return sym->st_value;
    entry_point *const asked = (entry_point *)sym->st_value;
    for (size_t i = 0; i < sizeof originals / sizeof *originals; i++) {
        entry_point *held = NULL;
        if (__atomic_compare_exchange_n(&originals[i], &held, asked, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            held == asked)
            return (uintptr_t)stand_ins[i];
    }
    return sym->st_value;
}
// NOLINTEND(readability-non-const-parameter,performance-no-int-to-ptr)
