// Compiling shaders, and running a job's launches.
#include "conformance/runners/device/cache.h"
#include "conformance/runners/vulkan/driver.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

enum { MAX_GROUPS_IN_ROW = 65535 };

typedef struct {
    uint32_t arguments, groups;
} push_constants;

static bool make_layout(struct cf_driver *driver, cf_error *error) {
    VkDescriptorSetLayout set;
    VkDescriptorPool pool;
    const VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                      .bindingCount = 1, .pBindings = &binding};
    const VkDescriptorPoolCreateInfo pool_info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1}};
    const VkPipelineLayoutCreateInfo layout_info = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(push_constants)}};
    if (!CF_VULKAN(vkCreateDescriptorSetLayout, driver->device, &set_info, NULL, &set) ||
        !CF_VULKAN(vkCreateDescriptorPool, driver->device, &pool_info, NULL, &pool))
        return false;
    const VkDescriptorSetAllocateInfo allocation = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, pool, 1,
                                                    &set};
    return CF_VULKAN(vkAllocateDescriptorSets, driver->device, &allocation, &driver->descriptors) &&
           CF_VULKAN(vkCreatePipelineLayout, driver->device, &layout_info, NULL, &driver->layout);
}

bool cf_vulkan_prepare(struct cf_driver *driver, cf_error *error) {
    VkCommandPool pool;
    const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                               VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, driver->queue_family};
    vkGetDeviceQueue(driver->device, driver->queue_family, 0, &driver->queue);
    if (!glslang_initialize_process()) return cf_fail(error, CF_NOWHERE, "the shader compiler does not start");
    if (!make_layout(driver, error) || !CF_VULKAN(vkCreateCommandPool, driver->device, &pool_info, NULL, &pool))
        return false;
    const VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                                    VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    return CF_VULKAN(vkAllocateCommandBuffers, driver->device, &allocation, &driver->commands);
}

static bool make_pipeline(const struct cf_driver *driver, const void *code, size_t size,
                          const VkSpecializationInfo *constants, VkPipeline *out, cf_error *error) {
    const VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size,
                                                  .pCode = code};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                                                  .pSpecializationInfo = constants},
                                        .layout = driver->layout};
    // Kernels number their lanes by subgroup, and cooperative matrices are only valid in full subgroups.
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, driver->subgroup_size};
    if (driver->requires_subgroup_size) info.stage.pNext = &subgroups;
    if (driver->has_full_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (!CF_VULKAN(vkCreateShaderModule, driver->device, &module_info, NULL, &info.stage.module)) return false;
    const bool made = CF_VULKAN(vkCreateComputePipelines, driver->device, VK_NULL_HANDLE, 1, &info, NULL, out);
    vkDestroyShaderModule(driver->device, info.stage.module, NULL);
    return made;
}

void cf_vulkan_launch_precompiled(cf_job *job, cf_spirv shader, size_t groups, size_t group_size) {
    const size_t index = job->launch_count;
    cf_spirv *kept = cf_alloc(&job->arena, 1, sizeof *kept, &job->error);
    if (!kept) {
        job->status = CF_ERROR;
        return;
    }
    *kept = shader;
    fputs(shader.name, job->text);
    cf_launch_text(job, groups, group_size);
    if (job->launch_count > index) job->launches[index].precompiled = kept;
}

static bool specialize(const struct cf_driver *driver, const cf_spirv *shader, VkPipeline *out, cf_error *error) {
    VkSpecializationMapEntry entries[CF_COUNT(shader->constants)];
    for (uint32_t i = 0; i < CF_COUNT(entries); i++)
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
    const VkSpecializationInfo constants = {CF_COUNT(entries), entries, sizeof shader->constants, shader->constants};
    return make_pipeline(driver, shader->code, shader->size, &constants, out, error);
}

static bool compile(const struct cf_driver *driver, const char *source, VkPipeline *out, cf_error *error) {
    const glslang_input_t input = {GLSLANG_SOURCE_GLSL,
                                   GLSLANG_STAGE_COMPUTE,
                                   GLSLANG_CLIENT_VULKAN,
                                   GLSLANG_TARGET_VULKAN_1_2,
                                   GLSLANG_TARGET_SPV,
                                   GLSLANG_TARGET_SPV_1_5,
                                   source,
                                   .default_version = 450,
                                   .default_profile = GLSLANG_NO_PROFILE,
                                   .resource = glslang_default_resource()};
    glslang_shader_t *shader = glslang_shader_create(&input);
    glslang_program_t *program = glslang_program_create();
    glslang_program_add_shader(program, shader);
    bool made = glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input) &&
                glslang_program_link(program, GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT);
    if (made) {
        glslang_program_SPIRV_generate(program, GLSLANG_STAGE_COMPUTE);
        made = make_pipeline(driver, glslang_program_SPIRV_get_ptr(program),
                             glslang_program_SPIRV_get_size(program) * sizeof(uint32_t), NULL, out, error);
    } else {
        cf_error_set(error, CF_NOWHERE, "a shader does not compile: %s%s", glslang_shader_get_info_log(shader),
                     glslang_program_get_info_log(program));
    }
    glslang_program_delete(program);
    glslang_shader_delete(shader);
    return made;
}

static VkPipeline pipeline_for(struct cf_driver *driver, const cf_launch *launch, cf_error *error) {
    VkPipeline *pipeline = (VkPipeline *)cf_cached_kernel(&driver->kernels, launch->source, error);
    if (!pipeline) return VK_NULL_HANDLE;
    if (*pipeline) return *pipeline;
    const bool made = launch->precompiled ? specialize(driver, launch->precompiled, pipeline, error)
                                          : compile(driver, launch->source, pipeline, error);
    return made ? *pipeline : VK_NULL_HANDLE;
}

// Memory that the host can map, and on the device if there is room for that.
static bool allocate(struct cf_driver *driver, cf_error *error) {
    const VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags wishes[] = {mappable | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, mappable};
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties offered;
    vkGetBufferMemoryRequirements(driver->device, driver->buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(driver->physical, &offered);
    for (size_t wish = 0; wish < CF_COUNT(wishes); wish++) {
        for (uint32_t type = 0; type < offered.memoryTypeCount; type++) {
            const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
            if (needs.memoryTypeBits >> type & 1 &&
                (offered.memoryTypes[type].propertyFlags & wishes[wish]) == wishes[wish] &&
                vkAllocateMemory(driver->device, &info, NULL, &driver->memory) == VK_SUCCESS)
                return true;
        }
    }
    return cf_fail(error, CF_NOWHERE, "the device has no %zu bytes that the host can map", (size_t)needs.size);
}

static bool bind_memory(struct cf_driver *driver, size_t size, cf_error *error) {
    if (size > driver->memory_size) {
        const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
                                         .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
        vkDestroyBuffer(driver->device, driver->buffer, NULL);
        vkFreeMemory(driver->device, driver->memory, NULL);
        driver->buffer = VK_NULL_HANDLE;
        driver->memory = VK_NULL_HANDLE;
        driver->memory_size = 0;
        if (!CF_VULKAN(vkCreateBuffer, driver->device, &info, NULL, &driver->buffer) || !allocate(driver, error) ||
            !CF_VULKAN(vkBindBufferMemory, driver->device, driver->buffer, driver->memory, 0) ||
            !CF_VULKAN(vkMapMemory, driver->device, driver->memory, 0, size, 0, &driver->mapped))
            return false;
        driver->memory_size = size;
    }
    const VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = driver->descriptors,
                                        .descriptorCount = 1, .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                        .pBufferInfo = &(VkDescriptorBufferInfo){driver->buffer, 0, size}};
    vkUpdateDescriptorSets(driver->device, 1, &write, 0, NULL);
    return true;
}

static void record_launch(const struct cf_driver *driver, VkPipeline pipeline, const cf_launch *launch) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                                     VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    const push_constants constants = {launch->arguments, launch->groups};
    const uint32_t rows = (uint32_t)cf_ceil_div(launch->groups, MAX_GROUPS_IN_ROW);
    vkCmdBindPipeline(driver->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(driver->commands, VK_PIPELINE_BIND_POINT_COMPUTE, driver->layout, 0, 1,
                            &driver->descriptors, 0, NULL);
    vkCmdPushConstants(driver->commands, driver->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants, &constants);
    vkCmdDispatch(driver->commands, (uint32_t)cf_ceil_div(launch->groups, rows), rows, 1);
    vkCmdPipelineBarrier(driver->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0,
                         NULL);
}

bool cf_vulkan_execute(const cf_device *device, cf_job *job) {
    struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    const VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                                     .pCommandBuffers = &driver->commands};
    for (const cf_launch *launch = job->launches; launch < job->launches + job->launch_count; launch++) {
        if (launch->group_size % driver->subgroup_size) {
            cf_job_skip(job, "a group of %u invocations does not fill subgroups of %u", launch->group_size,
                        driver->subgroup_size);
            return true;
        }
        if (!pipeline_for(driver, launch, error)) return false;
    }
    if (!bind_memory(driver, job->size, error) || !CF_VULKAN(vkBeginCommandBuffer, driver->commands, &begin))
        return false;
    for (size_t i = 0; i < job->launch_count; i++)
        record_launch(driver, pipeline_for(driver, &job->launches[i], error), &job->launches[i]);
    memcpy(driver->mapped, job->memory, job->size);
    if (!CF_VULKAN(vkEndCommandBuffer, driver->commands) ||
        !CF_VULKAN(vkQueueSubmit, driver->queue, 1, &submission, VK_NULL_HANDLE) ||
        !CF_VULKAN(vkQueueWaitIdle, driver->queue))
        return false;
    memcpy(job->memory, driver->mapped, job->size);
    return true;
}
