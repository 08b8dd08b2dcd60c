// The Vulkan runner's state.
#pragma once

#include "conformance/runners/vulkan/backend.h"

#include <vulkan/vulkan.h>

struct cf_driver {
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t queue_family, subgroup_size;
    bool has_f16, has_f64;
    // Subgroup size control: what each pipeline asks for, and whether an extension has to supply it.
    bool has_full_subgroups, requires_subgroup_size, size_control_is_extension;
    VkPhysicalDeviceFloatControlsProperties controls;
    // The tile of VK_KHR_cooperative_matrix for f16 into f32, and into f16; all zero if there is none.
    struct cf_cooperative_tile {
        uint32_t m, n, k;
    } tiles[2];

    VkDevice device;
    VkQueue queue;
    VkDescriptorSet descriptors;
    VkPipelineLayout layout;
    VkCommandBuffer commands;
    VkBuffer buffer;
    VkDeviceMemory memory;
    void *mapped;
    size_t memory_size;
    void *kernels;
};

static inline bool cf_vulkan_succeeded(VkResult result, const char *call, cf_error *error) {
    return result == VK_SUCCESS || cf_fail(error, CF_NOWHERE, "%s failed with VkResult %d", call, result);
}
#define CF_VULKAN(name, ...) cf_vulkan_succeeded(name(__VA_ARGS__), #name, error)

// What running jobs needs of a new logical device.
bool cf_vulkan_prepare(struct cf_driver *driver, cf_error *error);
// Tests the device's arithmetic, and sets the preamble accordingly.
bool cf_vulkan_probe(cf_device *device, cf_error *error);

// A shader that was compiled ahead of time.
typedef struct cf_spirv {
    const char *name; // Unique to the code and the constants.
    const uint32_t *code;
    size_t size;           // In bytes.
    uint32_t constants[4]; // The specialization constants, by their IDs.
} cf_spirv;

void cf_vulkan_launch_precompiled(cf_job *job, cf_spirv shader, size_t groups, size_t group_size);
