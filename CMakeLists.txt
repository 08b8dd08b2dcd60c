cmake_minimum_required(VERSION 3.18)
project(conform VERSION 0.1.0 LANGUAGES C DESCRIPTION "The exact bits of GPU kernels, computed on a CPU")

option(CONFORM_CUDA "Build the CUDA runner, which needs NVIDIA's software only when it runs" ON)
option(CONFORM_VULKAN "Build the Vulkan runner if the loader and glslang are there" ON)
option(CONFORM_TESTS "Build the tests, which need Check and MPFR" OFF)
option(CONFORM_BENCH "Build the benchmark, which needs OpenBLAS" OFF)
option(CONFORM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CONFORM_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET sleef yaml-0.1 jansson libxxhash libzip)

# Every rounding is spelled out in the source. Tensor bytes are read under several types.
add_compile_options(-ffp-contract=off -fno-fast-math -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-unused-parameter -Wno-missing-field-initializers -Wno-missing-braces)
# `omp simd` is a wish, and clang warns where it cannot grant it.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(CONFORM_WERROR)
  add_compile_options(-Werror)
endif()
if(CONFORM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -O1 -g1)
  # clang takes the end of an empty list, NULL + 0, for an overflow. gcc has this check without that.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS interp/*.c ops/*.c conformance/*.c)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS interp/*_simd.c ops/*_simd.c)
file(GLOB cli_sources CONFIGURE_DEPENDS conformance/cli/*.c)
file(GLOB api_sources CONFIGURE_DEPENDS conformance/api/*.c)
list(REMOVE_ITEM sources ${simd_sources} ${cli_sources} ${api_sources})
list(FILTER sources EXCLUDE REGEX "/conformance/(runners/(device/main|(cuda|vulkan)/[^/]*)|families/[^/]*/(cuda|vulkan|exhaust))\\.c$")
list(FILTER sources EXCLUDE REGEX "/conformance/driver/(cuda|runtime|loader|smi)/[^/]*$")

# The programs and the tests link this, internals and all. It is not installed.
add_library(core STATIC ${sources})
set_source_files_properties(interp/base/version.c PROPERTIES COMPILE_DEFINITIONS CF_VERSION="${PROJECT_VERSION}")
file(GLOB page_files conformance/report/*.html conformance/report/*.css conformance/report/*.js)
set_source_files_properties(conformance/report/html.c conformance/report/picture.c PROPERTIES OBJECT_DEPENDS "${page_files}")
# libsupc++ has the demangler. It is static, so that conform brings no libstdc++ into a process that needs a newer one.
target_link_libraries(core PUBLIC OpenMP::OpenMP_C PkgConfig::LIBS supc++ m)

# Only these files get ISA flags, so the binary runs on any x86-64.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  set(isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(isas neon)
endif()
foreach(isa ${isas})
  add_library(kernels_${isa} OBJECT ${simd_sources})
  target_compile_options(kernels_${isa} PRIVATE ${${isa}_flags})
  target_link_libraries(kernels_${isa} PRIVATE PkgConfig::LIBS)
  target_sources(core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endforeach()

add_executable(conform ${cli_sources})
target_link_libraries(conform PRIVATE core)
add_subdirectory(conformance/runners)

# It is never unloaded, because that could unload OpenMP under a worker that is still ending.
set(exports ${PROJECT_SOURCE_DIR}/conformance/api/exports.map)
add_library(libconform SHARED ${api_sources} interp/base/version.c)
target_link_libraries(libconform PRIVATE core Threads::Threads)
target_link_options(libconform PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(libconform PROPERTIES OUTPUT_NAME conform EXPORT_NAME conform LINK_DEPENDS ${exports})

include(packaging/install.cmake)
add_subdirectory(conformance/driver)

if(CONFORM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(CONFORM_BENCH)
  add_subdirectory(tests/bench)
endif()
