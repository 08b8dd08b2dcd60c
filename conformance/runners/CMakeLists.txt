# The device runners are programs of their own: the core links no GPU library, and a driver's crash ends only them.

# Kernels are compiled at run time, from text that is built in.
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.kernel ../families/*/*.kernel)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(rows "")
foreach(path ${kernel_files})
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "{\"${name}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT kernel_files.c @ONLY CONTENT
     "#include \"conformance/runners/device/job.h\"\nconst struct cf_kernel_file cf_kernel_files[] = {\n@rows@{0}};\n")

target_sources(core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.c)

function(add_device_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE core ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(conform ${name})
endfunction()

if(CONFORM_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.c ../families/*/cuda.c)
  list(FILTER cuda_sources EXCLUDE REGEX "/tabulate\\.c$")
  add_library(cuda_backend OBJECT ${cuda_sources})
  target_link_libraries(cuda_backend PRIVATE core)
  add_device_program(conform-cuda device/main.c $<TARGET_OBJECTS:cuda_backend>)
  add_device_program(conform-cuda-exhaust ../families/alu/exhaust.c $<TARGET_OBJECTS:cuda_backend>)
  add_device_program(conform-cuda-tabulate cuda/tabulate.c $<TARGET_OBJECTS:cuda_backend>)
endif()

unset(VULKAN_FOUND CACHE) # The packages may have come since the last run.
pkg_check_modules(VULKAN IMPORTED_TARGET vulkan spirv)
if(CONFORM_VULKAN AND VULKAN_FOUND)
  file(GLOB vulkan_sources CONFIGURE_DEPENDS vulkan/*.c ../families/*/vulkan.c)
  add_device_program(conform-vulkan device/main.c ${vulkan_sources})
  target_link_libraries(conform-vulkan PRIVATE glslang-default-resource-limits PkgConfig::VULKAN stdc++)
endif()
