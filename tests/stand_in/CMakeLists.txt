# One library stands in for both NVIDIA's driver and NVRTC. A test selects it with LD_LIBRARY_PATH.
add_library(stand_in SHARED compiler.c driver.c matrix.c ptx.c threads.c)
target_link_libraries(stand_in PRIVATE core ${CMAKE_DL_LIBS})
target_compile_definitions(stand_in PRIVATE C_COMPILER="${CMAKE_C_COMPILER}" SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
set_target_properties(stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
# Compiled kernels are kept between runs, but not across a change to the headers that they include.
add_custom_command(TARGET stand_in POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 libnvrtc.so
  COMMAND ${CMAKE_COMMAND} -E rm -rf kernels
  COMMAND ${CMAKE_COMMAND} -E make_directory kernels)
