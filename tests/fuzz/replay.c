// Takes libFuzzer's place in an ordinary build: gives the target each file that is named.
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

int main(int argc, char **argv) {
    require(argc > 1);
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        struct stat status;
        FILE *file = fopen(argv[i], "rb");
        require(file && fstat(fileno(file), &status) == 0);
        const size_t count = (size_t)status.st_size;
        uint8_t *bytes = malloc(CF_MAX(count, 1U));
        require(bytes && fread(bytes, 1, count, file) == count);
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, count);
        free(bytes);
    }
    return 0;
}
