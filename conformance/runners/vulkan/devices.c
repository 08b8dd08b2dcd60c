// Finding a device and its features.
#include "conformance/runners/vulkan/driver.h"

#include <stdlib.h>

enum {
    MAX_DEVICES = 32,
    MAX_QUEUE_FAMILIES = 32,
    MAX_SHAPES = 256,
    MAX_EXTENSIONS = 1024,
    NVIDIA_VENDOR = 0x10de,
    LAVAPIPE_TILE = 8,
    QUAD = 4
};

// VK_KHR_cooperative_matrix, which Debian 12's headers predate.
#define COOPERATIVE_EXTENSION "VK_KHR_cooperative_matrix"
enum {
    COOPERATIVE_FEATURES_TYPE = 1000506000,
    COOPERATIVE_SHAPE_TYPE,
    COMPONENT_F16 = 0,
    COMPONENT_F32,
    SUBGROUP_SCOPE = 3
};

typedef struct {
    uint32_t type;
    void *next;
    VkBool32 supported, robust;
} cooperative_features;

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): Vulkan fixes the order.
    uint32_t type;
    void *next;
    uint32_t m, n, k, a, b, c, result, saturates, scope;
} cooperative_shape;

typedef struct {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceSubgroupSizeControlFeatures size_control;
    cooperative_features cooperative;
} feature_chain;

// A device may only be shown the structures that it knows.
static void link_features(feature_chain *chain, bool size_control, bool cooperative) {
    *chain = (feature_chain){{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &chain->v11},
                             {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &chain->v12},
                             {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES},
                             {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES},
                             {COOPERATIVE_FEATURES_TYPE}};
    void **next = &chain->v12.pNext;
    if (size_control) {
        *next = &chain->size_control;
        next = &chain->size_control.pNext;
    }
    if (cooperative) *next = &chain->cooperative;
}

static const cf_backend backend = {cf_vulkan_plan, cf_vulkan_define_product, cf_vulkan_define_instruction,
                                   cf_vulkan_execute};

static bool make_instance(cf_device *device, cf_error *error) {
    device->backend = &backend;
    if (!device->driver) device->driver = calloc(1, sizeof *device->driver);
    if (!device->driver) return cf_fail(error, CF_NOWHERE, "out of memory");
    // Devices of Vulkan 1.2 serve too. From 1.3 on, subgroup size control needs no extension.
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "conform",
                                           .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    const VkResult result =
        device->driver->instance ? VK_SUCCESS : vkCreateInstance(&info, NULL, &device->driver->instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return cf_fail(error, CF_NOWHERE,
                       "no Vulkan driver was found; Debian's mesa-vulkan-drivers has one for the CPU");
    return cf_vulkan_succeeded(result, "vkCreateInstance", error);
}

static bool has_extension(VkPhysicalDevice physical, const char *name) {
    uint32_t count = MAX_EXTENSIONS;
    VkExtensionProperties extensions[MAX_EXTENSIONS];
    if (vkEnumerateDeviceExtensionProperties(physical, NULL, &count, extensions) < 0) return false;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(extensions[i].extensionName, name) == 0) return true;
    return false;
}

// The deepest tile for each accumulator.
static void find_tiles(struct cf_driver *driver) {
    VkResult (*const list)(VkPhysicalDevice, uint32_t *, cooperative_shape *) =
        (VkResult(*)(VkPhysicalDevice, uint32_t *, cooperative_shape *))vkGetInstanceProcAddr(
            driver->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    cooperative_shape shapes[MAX_SHAPES];
    uint32_t count = MAX_SHAPES;
    for (size_t i = 0; i < MAX_SHAPES; i++) shapes[i] = (cooperative_shape){COOPERATIVE_SHAPE_TYPE};
    if (!list || list(driver->physical, &count, shapes) < 0) return;
    for (const cooperative_shape *shape = shapes; shape < shapes + count; shape++) {
        struct cf_cooperative_tile *tile = &driver->tiles[shape->c == COMPONENT_F16];
        if (shape->scope == SUBGROUP_SCOPE && shape->a == COMPONENT_F16 && shape->b == COMPONENT_F16 &&
            shape->c <= COMPONENT_F32 && shape->result == shape->c && shape->k > tile->k)
            *tile = (struct cf_cooperative_tile){shape->m, shape->n, shape->k};
    }
}

// Whose rule the cooperative matrices follow. Vulkan does not tell an NVIDIA GPU's sm, so its name must.
static const cf_target *matrix_target(const struct cf_driver *driver, const VkPhysicalDeviceProperties *properties,
                                      VkDriverId id) {
    cf_error unknown;
    // At any other width, lavapipe 26 crashes in the tiles that it offers.
    if (id == VK_DRIVER_ID_MESA_LLVMPIPE && driver->subgroup_size == LAVAPIPE_TILE &&
        driver->tiles[0].k == LAVAPIPE_TILE)
        return cf_target_find("lavapipe", CF_NOWHERE, &unknown);
    cf_text name =
        cf_format("%s", properties->vendorID == NVIDIA_VENDOR && driver->tiles[0].k ? properties->deviceName : "");
    char *rest;
    for (const char *word = strtok_r(name.text, " -", &rest); word; word = strtok_r(NULL, " -", &rest)) {
        const cf_target *target = cf_target_find(word, CF_NOWHERE, &unknown);
        if (target && target->sm) return target;
    }
    return cf_targets;
}

static bool find_queue(struct cf_driver *driver) {
    uint32_t count = MAX_QUEUE_FAMILIES;
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    vkGetPhysicalDeviceQueueFamilyProperties(driver->physical, &count, families);
    for (driver->queue_family = 0; driver->queue_family < count; driver->queue_family++)
        if (families[driver->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) return true;
    return false;
}

// The sizes at which a pipeline can be required to run the usual group, as a sum of powers of two.
static uint32_t requirable_sizes(VkPhysicalDevice physical) {
    VkPhysicalDeviceSubgroupSizeControlProperties control = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    vkGetPhysicalDeviceProperties2(
        physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &control});
    if (!(control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT)) return 0;
    uint32_t sizes = 0;
    for (uint32_t size = QUAD; size <= CF_USUAL_GROUP; size *= 2)
        if (size >= control.minSubgroupSize && size <= control.maxSubgroupSize &&
            CF_USUAL_GROUP / size <= control.maxComputeWorkgroupSubgroups)
            sizes |= size;
    return sizes;
}

// Unless a pipeline requires a size, Intel's drivers may run narrower subgroups than the ones that they report.
static void settle_subgroup_size(cf_device *device, uint32_t usual_size, bool controllable) {
    struct cf_driver *driver = device->driver;
    const uint32_t requirable = controllable ? requirable_sizes(driver->physical) : 0;
    device->subgroup_sizes = requirable | usual_size;
    driver->subgroup_size = device->chosen_subgroup_size ? device->chosen_subgroup_size : usual_size;
    driver->requires_subgroup_size = requirable & driver->subgroup_size;
}

static void read_features(cf_device *device, uint32_t version, uint32_t usual_subgroup_size) {
    struct cf_driver *driver = device->driver;
    feature_chain features;
    driver->size_control_is_extension = version < VK_API_VERSION_1_3;
    link_features(&features,
                  !driver->size_control_is_extension ||
                      has_extension(driver->physical, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME),
                  has_extension(driver->physical, COOPERATIVE_EXTENSION));
    vkGetPhysicalDeviceFeatures2(driver->physical, &features.core);
    device->has_int64 = features.core.features.shaderInt64;
    driver->has_f64 = features.core.features.shaderFloat64;
    driver->has_f16 = features.v12.shaderFloat16;
    driver->has_full_subgroups = features.size_control.computeFullSubgroups;
    settle_subgroup_size(device, usual_subgroup_size, features.size_control.subgroupSizeControl);
    memset(driver->tiles, 0, sizeof driver->tiles);
    if (features.cooperative.supported && driver->has_full_subgroups && driver->has_f16 &&
        features.v11.storageBuffer16BitAccess && features.v12.vulkanMemoryModel &&
        features.v12.vulkanMemoryModelDeviceScope)
        find_tiles(driver);
}

static bool read_properties(cf_device *device, cf_error *error) {
    const VkSubgroupFeatureFlags needed = VK_SUBGROUP_FEATURE_QUAD_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    struct cf_driver *driver = device->driver;
    VkPhysicalDeviceDriverProperties maker = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES, &driver->controls};
    VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, &maker};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
    const VkPhysicalDeviceProperties *properties = &all.properties;
    driver->controls =
        (VkPhysicalDeviceFloatControlsProperties){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    vkGetPhysicalDeviceProperties(driver->physical, &all.properties);
    if (properties->apiVersion < VK_API_VERSION_1_2)
        return cf_fail(error, CF_NOWHERE, "%s lacks Vulkan 1.2", properties->deviceName);
    vkGetPhysicalDeviceProperties2(driver->physical, &all);
    if (!find_queue(driver) || (subgroups.supportedOperations & needed) != needed || subgroups.subgroupSize < QUAD)
        return cf_fail(error, CF_NOWHERE, "%s lacks compute shaders with quad and shuffle operations",
                       properties->deviceName);
    read_features(device, properties->apiVersion, subgroups.subgroupSize);
    const bool is_gpu = properties->deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU &&
                        properties->deviceType != VK_PHYSICAL_DEVICE_TYPE_OTHER;
    device->origin =
        (cf_origin){cf_format("%s", properties->deviceName), cf_format("%s %s", maker.driverName, maker.driverInfo),
                    is_gpu ? CF_HARDWARE : CF_SOFTWARE, matrix_target(driver, properties, maker.driverID)};
    device->memory_limit = properties->limits.maxStorageBufferRange;
    device->prelude = "vulkan";
    return true;
}

bool cf_device_describe(cf_device *device, size_t index, cf_error *error) {
    if (!make_instance(device, error)) return false;
    uint32_t count = MAX_DEVICES;
    VkPhysicalDevice all[MAX_DEVICES];
    if (vkEnumeratePhysicalDevices(device->driver->instance, &count, all) < 0 || index >= count)
        return cf_fail(error, CF_NOWHERE, "the Vulkan drivers report no device");
    device->index = index;
    device->count = count;
    device->driver->physical = all[index];
    return read_properties(device, error);
}

bool cf_device_open(cf_device *device, cf_error *error) {
    struct cf_driver *driver = device->driver;
    const bool cooperative = device->origin.target != cf_targets;
    const bool size_control = driver->has_full_subgroups || driver->requires_subgroup_size;
    const char *extensions[2];
    uint32_t extension_count = 0;
    if (cooperative) extensions[extension_count++] = COOPERATIVE_EXTENSION;
    if (size_control && driver->size_control_is_extension)
        extensions[extension_count++] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    feature_chain features;
    link_features(&features, size_control, cooperative);
    features.size_control.computeFullSubgroups = driver->has_full_subgroups;
    features.size_control.subgroupSizeControl = driver->requires_subgroup_size;
    features.core.features = (VkPhysicalDeviceFeatures){
        .robustBufferAccess = true, .shaderInt64 = device->has_int64, .shaderFloat64 = driver->has_f64};
    features.v12.shaderFloat16 = driver->has_f16;
    features.cooperative.supported = features.v11.storageBuffer16BitAccess = cooperative;
    features.v12.vulkanMemoryModel = features.v12.vulkanMemoryModelDeviceScope = cooperative;
    const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = driver->queue_family, .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     &features.core,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = extension_count,
                                     .ppEnabledExtensionNames = extensions};
    return CF_VULKAN(vkCreateDevice, driver->physical, &info, NULL, &driver->device) &&
           cf_vulkan_prepare(driver, error) && cf_vulkan_probe(device, error);
}

bool cf_device_open_compiler(cf_device *device, const cf_target *target, cf_error *error) {
    return cf_fail(error, CF_NOWHERE, "shaders depend on the device's features, so only conform-cuda has --compile");
}
