// The public interface of libconform. Headers elsewhere in the tree are internal and may change.
#ifndef CONFORM_H
#define CONFORM_H

#ifdef __cplusplus
extern "C" {
#endif

// The library's version, as "major.minor.patch".
const char *conform_version(void);

#ifdef __cplusplus
}
#endif
#endif
