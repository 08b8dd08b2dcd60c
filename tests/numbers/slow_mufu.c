// rsqrt, sqrt and tanh against the SHA-256 of tables that compute-verification/verity dumped on an sm_89 GPU.
#include "interp/numbers/mufu.h"
#include "tests/support/support.h"

#include <openssl/sha.h>
#include <stdlib.h>

// The result for the pattern x stands at the place x - origin, modulo the table's size. Other places hold 0.
static const struct {
    float (*model)(float);
    uint32_t first, end, origin, size;
    const char *digest;
} dumps[] = {
    {cf_nvidia_rsqrt, 0x3f800000, 0x40800000, 0x3f800000, 1 << 24,
     "218fc04d271773269367dedf4cff9ff719081b1218c3d67d248d8d6126040246"},
    {cf_nvidia_sqrt, 0x3f800000, 0x40800000, 0x3f800000, 1 << 24,
     "4e017678de306e0be8bed66193c2ebf09e9c60a9600cad56cd05bb7b6c3f266f"},
    {cf_nvidia_tanh, 0x3b800001, 0x41000000, 0, 1 << 27,
     "4c25bacba332fda09d215e64dc5ca3ec9a7dfdc98a3ea7971f5422054b2943e0"},
};

START_TEST(hashes_to_the_dump) {
    float *table = calloc(dumps[_i].size, sizeof *table);
    for (uint32_t x = dumps[_i].first; x < dumps[_i].end; x++)
        table[(x - dumps[_i].origin) % dumps[_i].size] = dumps[_i].model(cf_f32_from_bits(x));
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)table, dumps[_i].size * sizeof *table, digest);
    free(table);
    cf_text text = {0};
    for (size_t i = 0; i < sizeof digest; i++) cf_append(&text, "%02x", digest[i]);
    ck_assert_str_eq(text.text, dumps[_i].digest);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, hashes_to_the_dump, dumps);
    return true;
}
