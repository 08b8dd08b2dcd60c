// The approximate functions against published digests and recordings.
#include "tests/numbers/exp2_checks.h"
#include "tests/support/support.h"

#include <openssl/sha.h>

// Of dumps made on an RTX 4090, and for ex2 on a B200 too.
START_TEST(nvidia_tables_have_the_published_hashes) {
    enum { ENTRIES = 1 << 23 };
    static const char *const hashes[] = {"b2a42c4a626469c986e33e43f16f41bde9d84de94347cd9ceaa1bd68d36bcdf0",
                                         "c408381446132e07fa5581e930dc33fb790bea7ec4276ef3621e322df2492a55"};
    static float table[ENTRIES];
    for (size_t j = 0; j < ENTRIES; j++)
        table[j] = _i ? cf_nvidia_rcp(1 + (float)j * 0x1p-23F) : cf_exp2(CF_EXP2_NVIDIA, (float)j * 0x1p-23F);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)table, sizeof table, digest);
    cf_text text = {0};
    for (size_t i = 0; i < sizeof digest; i++) cf_append(&text, "%02x", digest[i]);
    ck_assert_str_eq(text.text, hashes[_i]);
}
END_TEST

// Published by ROCm's rocjitsu, from gfx1100 and gfx1201.
START_TEST(amd_exp_has_the_published_digests) {
    uint64_t digest = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < 1 << 24; i++)
        digest = (digest ^ cf_f32_bits(cf_exp2(CF_EXP2_AMD, (float)i * (_i ? -0x1p-24F : 0x1p-24F)))) * 1099511628211;
    ck_assert_uint_eq(digest, _i ? 0x88b75684494db8d3 : 0x68959bb684f42e5f);
}
END_TEST

START_TEST(a_sample_is_accurate_and_equal_on_every_isa) {
    const float edges[] = {
        0, 1, 126, 127, 128, 149, 150, 0x1p-24F, 0x1p-23F, INFINITY, cf_exp2_near_ties[0], -cf_exp2_near_ties[1]};
    for (size_t i = 0; i < 2 * CF_COUNT(edges); i++)
        ck_assert_uint_eq(count_exp2_errors((cf_f32_bits(edges[i / 2]) | (uint32_t)i << 31) - STRETCH / 2), 0);
    for (uint32_t i = 0; i < 2048; i++) ck_assert_uint_eq(count_exp2_errors(i * 0x9e3779b9), 0);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, nvidia_tables_have_the_published_hashes, 0, 2);
    tcase_add_loop_test(tests, amd_exp_has_the_published_digests, 0, 2);
    tcase_add_test(tests, a_sample_is_accurate_and_equal_on_every_isa);
    return true;
}
