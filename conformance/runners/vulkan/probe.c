// What the device's arithmetic really does decides which of it the shaders may use.
#include "conformance/runners/vulkan/driver.h"
#include "interp/tensors/random.h"

#include <math.h>

// What the probe can find wrong, as bits of one word.
enum {
    F32_SUM = 1,
    F32_PRODUCT = 2,
    F16_SUM = 4,
    F16_PRODUCT = 8,
    F16_WIDENING = 16,
    F16_NARROWING = 32,
    SUBGROUPS = 64,
    F64_QUOTIENT = 128
};

// What is tested, two operands, and the right result.
static const uint32_t samples[][4] = {
    {F32_SUM, 0x00000001, 0x00000001, 0x00000002}, // Subnormal operands.
    {F32_SUM, 0x00c00000, 0x80800000, 0x00400000}, // A subnormal result.
    {F32_PRODUCT, 0x00800000, 0x3f000000, 0x00400000},
    {F32_PRODUCT, 0x00400000, 0x40000000, 0x00800000},
    {F16_SUM, 0x0001, 0x0001, 0x0002},
    {F16_SUM, 0x6800, 0x4200, 0x6802}, // 2048 + 3 ties up to 2052,
    {F16_SUM, 0x6800, 0x3c00, 0x6800}, // and 2048 + 1 down.
    {F16_PRODUCT, 0x0003, 0x3800, 0x0002},
    {F16_WIDENING, 0x0001, 0, 0x33800000},
    {F16_NARROWING, 0x45003000, 0, 0x6802},
    {F16_NARROWING, 0x45001000, 0, 0x6800},
    {F16_NARROWING, 0x33c00000, 0, 0x0002}, // 1.5 times the smallest subnormal,
    {F16_NARROWING, 0x33000001, 0, 0x0001}, // and just over half of it.
    {F16_NARROWING, 0x4788b800, 0, 0x7c00}, // 70000.
};

typedef struct {
    double dividend, divisor, quotient;
} division;

// A division whose quotient misses a tie by 2^-54 of an ULP or so, which only correct rounding gets right every time.
// With an odd divisor b of 53 bits, take the odd q of 54 bits for which b * q = a * 2^54 + 1 or - 1. Then a / b is all
// but q / 2^54, and that lies halfway between two doubles.
static division hard_division(uint64_t random) {
    const uint64_t modulus = UINT64_C(1) << 54, b = random >> 11 | modulus >> 2 | 1;
    uint64_t inverse = b; // Right in 3 bits, and each of Newton's steps doubles that.
    for (int bits = 3; bits < 54; bits *= 2) inverse *= 2 - b * inverse;
    inverse %= modulus;
    const uint64_t q = CF_MAX(inverse, modulus - inverse);
    const double a = (double)(uint64_t)(((unsigned __int128)b * q + 1) / modulus);
    return (division){a, (double)b, a / (double)b};
}

// One for each lane of the probe. A driver that multiplies by a reciprocal, as RADV does, gets many of them wrong.
static void make_divisions(division out[CF_USUAL_GROUP]) {
    static const division extremes[] = {
        {0x1p-1074, 0x1p-1074, 1},   // The reciprocal overflows,
        {0x1.8p1023, 0x1.8p1023, 1}, // or is subnormal.
        {0x3p-1074, 2, 0x2p-1074},   // Ties between subnormals go up to even,
        {0x5p-1074, 2, 0x2p-1074},   // and down.
        {0x1p1023, 0.5, INFINITY},   {-1, 0, -INFINITY}, {-1, INFINITY, -0.0},
    };
    for (size_t i = 0; i < CF_USUAL_GROUP; i++)
        out[i] = i < CF_COUNT(extremes) ? extremes[i] : hard_division(cf_random_word(1, i, 0));
}

// A mode is set for every width in use or for none, since a device may tie the widths together.
static void append_control(cf_text *text, const struct cf_driver *driver, const char *mode, const VkBool32 offered[3],
                           bool f16) {
    if (!offered[1] || (f16 && !offered[0]) || (driver->has_f64 && !offered[2])) return;
    cf_append(text, " %s(32)", mode);
    if (f16) cf_append(text, " %s(16)", mode);
    if (driver->has_f64) cf_append(text, " %s(64)", mode);
}

static void set_preamble(cf_device *device, uint32_t wrong) {
    const struct cf_driver *driver = device->driver;
    const VkPhysicalDeviceFloatControlsProperties *has = &driver->controls;
    const bool f16 = driver->has_f16 && !(wrong & (F16_SUM | F16_PRODUCT));
    cf_text controls = {0};
    append_control(&controls, driver, "PRESERVE_SUBNORMALS",
                   (VkBool32[]){has->shaderDenormPreserveFloat16, has->shaderDenormPreserveFloat32,
                                has->shaderDenormPreserveFloat64},
                   f16);
    append_control(&controls, driver, "PRESERVE_SPECIALS",
                   (VkBool32[]){has->shaderSignedZeroInfNanPreserveFloat16, has->shaderSignedZeroInfNanPreserveFloat32,
                                has->shaderSignedZeroInfNanPreserveFloat64},
                   f16);
    append_control(&controls, driver, "ROUND_TO_EVEN",
                   (VkBool32[]){has->shaderRoundingModeRTEFloat16, has->shaderRoundingModeRTEFloat32,
                                has->shaderRoundingModeRTEFloat64},
                   f16);
    snprintf(device->preamble, sizeof device->preamble,
             "#version 450\n#define FLOAT_CONTROLS%s\n#define HAS_F64 %d\n#define KEEPS_SUBNORMALS %d\n"
             "#define NATIVE_F16_MATH %d\n#define NATIVE_F16_CASTS %d\n#define NATIVE_F64_QUOTIENT %d\n",
             controls.text, driver->has_f64, !(wrong & (F32_SUM | F32_PRODUCT)), f16,
             !(wrong & (F16_WIDENING | F16_NARROWING)), !(wrong & F64_QUOTIENT));
}

#define DEFINE_KIND(kind) cf_define(&job, #kind, "%du", kind)

bool cf_vulkan_probe(cf_device *device, cf_error *error) {
    cf_job job;
    set_preamble(device, 0);
    cf_job_begin(&job, device);
    DEFINE_KIND(F32_SUM);
    DEFINE_KIND(F32_PRODUCT);
    DEFINE_KIND(F16_SUM);
    DEFINE_KIND(F16_PRODUCT);
    DEFINE_KIND(F16_WIDENING);
    DEFINE_KIND(SUBGROUPS);
    DEFINE_KIND(F64_QUOTIENT);
    division divisions[CF_USUAL_GROUP];
    make_divisions(divisions);
    cf_pass(&job, "DIVISIONS", cf_add_constants(&job, divisions, sizeof divisions));
    const uint32_t findings = cf_add_scratch(&job, sizeof(uint32_t));
    cf_pass(&job, "FINDINGS", findings);
    cf_pass(&job, "SAMPLES", cf_add_constants(&job, samples, sizeof samples));
    cf_pass(&job, "SAMPLE_COUNT", CF_COUNT(samples));
    cf_launch_groups(&job, "probe", 1, CF_USUAL_GROUP);
    const bool ran = cf_job_execute(&job);
    const uint32_t wrong = ran ? (uint32_t)cf_load(4, job.memory + findings, 0) : 0;
    *error = job.error;
    cf_job_end(&job);
    set_preamble(device, wrong);
    if (wrong & SUBGROUPS)
        device->defect = "the driver's subgroups are not of the size that it reports: lane 0 cannot read the last lane";
    return ran;
}
