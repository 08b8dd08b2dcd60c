# fuzz_NAME.c is a fuzz target. As a test it replays inputs/NAME/: a few seeds, and every input that once broke it.
# scripts/fuzz compiles with -fsanitize=fuzzer-no-link, and then libFuzzer drives it.
add_library(fuzz_support STATIC fuzz.c tensor_files.c)
target_link_libraries(fuzz_support PUBLIC core)
target_compile_definitions(fuzz_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/interp/base/arena.c DIRECTORY ${PROJECT_SOURCE_DIR}
               APPEND PROPERTY COMPILE_DEFINITIONS CF_SEPARATE_ALLOCATIONS)
  # Tracing each comparison of an edit distance would take most of the time.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/interp/base/text.c DIRECTORY ${PROJECT_SOURCE_DIR}
               APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
else()
  target_sources(fuzz_support PRIVATE replay.c)
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE fuzz_ inputs/ folder ${name})
  file(GLOB inputs CONFIGURE_DEPENDS ${folder}/*)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  add_test(NAME ${name} COMMAND ${name} ${inputs})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()
target_sources(fuzz_case PRIVATE case_mutator.c)
