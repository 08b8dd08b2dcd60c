// Stands in for nvidia-smi, by which scripts and libraries find out whether there is a GPU, and which.
#include "conformance/driver/calls.h"
#include "conformance/driver/extensions.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { TEXT = 100, MIB = 1 << 20, KHZ_PER_MHZ = 1000 };

typedef struct {
    const char *name, *unit;
    const char *value;
} field;

typedef struct {
    bool has_header, has_units;
} layout;

static int lacks(const char *what) {
    char text[2 * TEXT];
    snprintf(text, sizeof text, "nvidia-smi's %.100s", what);
    conform_driver_lacks(text);
    return 2; // NVIDIA's status for an argument that it does not know.
}

static int answer(const field *fields, char *names, layout asked) {
    enum { MOST_COLUMNS = 64 };
    const field *columns[MOST_COLUMNS];
    size_t count = 0;
    for (const char *name; (name = strsep(&names, ","));) {
        const field *known = fields;
        name += strspn(name, " ");
        while (known->name && strcmp(known->name, name) != 0) known++;
        if (!known->name || count == MOST_COLUMNS) return lacks(name);
        columns[count++] = known;
    }
    for (size_t i = 0; asked.has_header && i < count; i++) {
        fputs(columns[i]->name, stdout);
        if (columns[i]->unit) printf(" [%s]", columns[i]->unit);
        fputs(i + 1 < count ? ", " : "\n", stdout);
    }
    for (size_t i = 0; i < count; i++) {
        fputs(columns[i]->value, stdout);
        if (columns[i]->unit && asked.has_units) printf(" %s", columns[i]->unit);
        fputs(i + 1 < count ? ", " : "\n", stdout);
    }
    return 0;
}

int main(int count, char **arguments) {
    static const struct option options[] = {{"query-gpu", required_argument, NULL, 'Q'},
                                            {"format", required_argument, NULL, 'F'},
                                            {"id", required_argument, NULL, 'i'},
                                            {"list-gpus", no_argument, NULL, 'L'},
                                            {0}};
    char name[TEXT], capability[TEXT], memory[TEXT], sm_clock[TEXT], memory_clock[TEXT], *names = NULL;
    int major, minor, sm_khz, memory_khz;
    size_t bytes;
    if (cuInit(0) || cuDeviceGetName(name, TEXT, 0) || cuDeviceComputeCapability(&major, &minor, 0) ||
        cuDeviceTotalMem_v2(&bytes, 0) || cuDeviceGetAttribute(&sm_khz, CU_CLOCK_RATE, 0) ||
        cuDeviceGetAttribute(&memory_khz, CU_MEMORY_CLOCK_RATE, 0)) {
        puts("No devices were found");
        return 1;
    }
    snprintf(capability, TEXT, "%d.%d", major, minor);
    snprintf(memory, TEXT, "%zu", bytes / MIB);
    snprintf(sm_clock, TEXT, "%d", sm_khz / KHZ_PER_MHZ);
    snprintf(memory_clock, TEXT, "%d", memory_khz / KHZ_PER_MHZ);
    // Each process has a GPU to itself, so all of the memory is free.
    const field fields[] = {{"index", NULL, "0"},
                            {"count", NULL, "1"},
                            {"name", NULL, name},
                            {"gpu_name", NULL, name},
                            {"memory.total", "MiB", memory},
                            {"memory.free", "MiB", memory},
                            {"memory.used", "MiB", "0"},
                            {"compute_cap", NULL, capability},
                            {"clocks.max.sm", "MHz", sm_clock},
                            {"clocks.current.sm", "MHz", sm_clock},
                            {"clocks.sm", "MHz", sm_clock},
                            {"clocks.max.memory", "MHz", memory_clock},
                            {"clocks.max.mem", "MHz", memory_clock},
                            {"clocks.current.memory", "MHz", memory_clock},
                            {"clocks.mem", "MHz", memory_clock},
                            {0}};
    layout asked = {true, true};
    opterr = 0;
    for (int option; (option = getopt_long(count, arguments, "Li:", options, NULL)) != -1;) {
        if (option == '?' || (option == 'i' && strcmp(optarg, "0") != 0)) return lacks(arguments[optind - 1]);
        if (option == 'Q') names = optarg;
        if (option == 'F') asked = (layout){!strstr(optarg, "noheader"), !strstr(optarg, "nounits")};
    }
    if (optind < count) return lacks(arguments[optind]);
    if (names) return answer(fields, names, asked);
    printf("GPU 0: %s\n", name);
    return 0;
}
