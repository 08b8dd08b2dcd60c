// What the CUDA and the Vulkan runner each supply to the code that they share.
#pragma once

#include "conformance/runners/device/plan.h"

struct cf_form;
struct cf_tiling;

// What differs between CUDA and Vulkan when a case is planned and run.
typedef struct {
    // Plans a step with instructions that only this kind of device has. False leaves it to the portable kernels.
    bool (*plan_natively)(cf_job *job);
    // Defines the kernel function `product` by the matrix unit, for a target that has one.
    void (*define_product)(cf_job *job, struct cf_tiling *tiling);
    // Defines the kernel function `execute` as one arithmetic instruction.
    void (*define_instruction)(cf_job *job, const struct cf_form *instruction);
    // Copies the job's memory to the device, runs the launches in order, and copies it back.
    bool (*execute)(const cf_device *device, cf_job *job);
    // For a device that follows NVIDIA's targets: becomes this one, or its usual one if the target is another vendor's.
    void (*follow_target)(cf_device *device, const cf_target *target);
} cf_backend;

struct cf_device {
    const cf_backend *backend;
    cf_origin origin;
    size_t index, count; // Among the devices of its family.
    size_t memory_limit;
    bool has_int64;
    uint32_t subgroup_sizes;       // Those that a run may choose. Each is a power of two, and this is their sum.
    uint32_t chosen_subgroup_size; // Set before the device is described; 0 leaves the choice to the device.
    bool wants_emulation;          // Set before the device is described.
    bool follows_nvidia_targets;   // It is whichever GPU a case names.
    int sm;                        // Under CUDA.
    const char *defect;            // NULL, or why the device can run no case.
    const char *prelude;           // The file that gives kernels the device's own operations,
    char preamble[1024];           // and the text that comes before it.
    struct cf_driver *driver;
};

// Describes the device with this index, without using it. `count` is set if the family's driver works at all.
bool cf_device_describe(cf_device *device, size_t index, cf_error *error);
// Readies a described device for its first job.
bool cf_device_open(cf_device *device, cf_error *error);
// A device that prints each kernel's code for the target, and runs nothing.
bool cf_device_open_compiler(cf_device *device, const cf_target *target, cf_error *error);
