pkg_check_modules(TEST_LIBS REQUIRED IMPORTED_TARGET check mpfr libcrypto)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC core PkgConfig::TEST_LIBS)
target_compile_definitions(test_support PUBLIC CONFORM_PROGRAM="$<TARGET_FILE:conform>"
                           SOURCE_DIR="${PROJECT_SOURCE_DIR}" SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}/scratch")

add_subdirectory(fuzz)

add_executable(print_choices ptxas/print_choices.c)
target_link_libraries(print_choices PRIVATE core)

# In each subject's folder, test_NAME.c is a quick test, and slow_NAME.c an exhaustive one. Status 77 reports a skip.
file(GLOB test_sources CONFIGURE_DEPENDS */test_*.c */slow_*.c)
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
target_link_libraries(test_driver PRIVATE emulated_driver PkgConfig::COMPRESSION)
target_link_libraries(test_api PRIVATE libconform Threads::Threads)
target_compile_definitions(test_install PRIVATE BINARY_DIR="${PROJECT_BINARY_DIR}" LIBDIR="${CMAKE_INSTALL_LIBDIR}")

add_test(NAME slow_packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/product/in-clean-debian)
set_tests_properties(slow_packages PROPERTIES SKIP_RETURN_CODE 77 LABELS slow TIMEOUT 14400)

# Python cannot load a library that was built with the sanitizers.
if(NOT CONFORM_SANITIZE)
  set(pytest "python3 -c 'import numpy, pytest' || { echo 'skipped: Python lacks numpy or pytest'; exit 77; }; exec python3 -m pytest -q -rs -p no:cacheprovider \"$@\"")
  add_test(NAME test_python COMMAND sh -c "${pytest}" sh -m "not slow" WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME slow_python COMMAND sh -c "${pytest}" sh -m slow WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(test_python PROPERTIES COST 50)
  set_tests_properties(slow_python PROPERTIES LABELS slow TIMEOUT 28800)
  set_tests_properties(test_python slow_python PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "OMP_WAIT_POLICY=passive;CONFORM_LIBRARY=$<TARGET_FILE:libconform>;CONFORM_PROGRAM=$<TARGET_FILE:conform>")
endif()

# The longest tests start first.
set_tests_properties(test_device_runners test_ptx PROPERTIES COST 100)
set_tests_properties(test_nonsense test_ordering test_numbers test_probe test_check PROPERTIES COST 20)
