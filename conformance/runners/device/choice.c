#include "conformance/runners/device/choice.h"

#include <stdlib.h>

// A longer number is part of a name, as in "4090".
enum { MAX_INDEX_DIGITS = 2 };

static bool find_device(cf_device *device, const char *wanted, cf_error *error) {
    char *end;
    device->wants_emulation = strcasecmp(wanted, "emulated") == 0;
    const size_t index = strtoul(wanted, &end, 10);
    const bool by_index = *wanted && !*end && end - wanted <= MAX_INDEX_DIGITS;
    size_t first_software = SIZE_MAX;
    cf_text names = {0};
    // The count is known only once a device has been described.
    for (size_t i = 0; i < CF_MAX(device->count, 1U); i++) {
        const bool usable = cf_device_describe(device, i, error);
        if (by_index && i == index) return usable;
        if (!usable) continue;
        cf_append(&names, "%s%zu: %s", names.text[0] ? "; " : "", i, device->origin.device.text);
        if (by_index || !strcasestr(device->origin.device.text, wanted)) continue;
        if (device->origin.kind == CF_HARDWARE) return true;
        first_software = CF_MIN(first_software, i);
    }
    if (first_software != SIZE_MAX) return cf_device_describe(device, first_software, error);
    if (!names.text[0]) return false; // The error says why the last device is unusable.
    return cf_fail(error, CF_NOWHERE, "no device matches '%.80s'; there are %s", wanted, names.text);
}

static bool choose_subgroup_size(cf_device *device, const char *wanted, cf_error *error) {
    cf_text offered = {0};
    for (uint32_t size = 1; size; size <<= 1) {
        if (!(device->subgroup_sizes & size)) continue;
        cf_append(&offered, "%s%u", offered.text[0] ? ", " : "", size);
        if (strcmp(wanted, cf_format("%u", size).text) != 0) continue;
        device->chosen_subgroup_size = size;
        if (!cf_device_describe(device, device->index, error)) return false; // The target may depend on the size.
        cf_append(&device->origin.driver, ", subgroups of %u", size);
        return true;
    }
    return cf_fail(error, CF_NOWHERE, "%s has no subgroup size '%.20s'; it offers %s", device->origin.device.text,
                   wanted, offered.text);
}

bool cf_choose_device(cf_device *device, const char *choice, cf_error *error) {
    static const char option[] = "subgroup=";
    const char *size = strcasestr(choice, option);
    if (!size) return find_device(device, choice, error);
    const char *end = size;
    while (end > choice && strchr(", :", end[-1])) end--;
    return find_device(device, cf_format("%.*s", (int)(end - choice), choice).text, error) &&
           choose_subgroup_size(device, size + strlen(option), error);
}

const char *cf_choice_in_environment(void) {
    const char *choice = getenv("CONFORM_DEVICE");
    return choice ? choice : "";
}
