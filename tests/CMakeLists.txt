pkg_check_modules(TEST_LIBS REQUIRED IMPORTED_TARGET check mpfr libcrypto)

add_library(test_support STATIC support.c oracle.c)
target_link_libraries(test_support PUBLIC libconform PkgConfig::TEST_LIBS)
target_compile_definitions(test_support PUBLIC CONFORM_PROGRAM="$<TARGET_FILE:conform>"
                           SOURCE_DIR="${PROJECT_SOURCE_DIR}" SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}/scratch")

add_subdirectory(fuzz)
add_subdirectory(stand_in)

# test_NAME.c is a quick test, and slow_NAME.c an exhaustive one. Status 77 reports a skip.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c slow_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT OMP_WAIT_POLICY=passive)
  if(name MATCHES "^slow_")
    set_tests_properties(${name} PROPERTIES LABELS slow TIMEOUT 14400)
  endif()
endforeach()
