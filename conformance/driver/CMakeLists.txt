# What `conform emulate` puts in the place of NVIDIA's libraries. They have a folder of their own, in the build as when
# installed, so that no linker or loader finds them by accident.
set(folder ${PROJECT_BINARY_DIR}/emulated)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET GLOBAL libzstd liblz4)

# None is ever unloaded, and each calls its own functions even if a program has others of those names.
function(add_emulated_library name file exports)
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${folder}
                        LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-Bsymbolic)
  add_dependencies(conform ${name})
  install(TARGETS ${name} DESTINATION ${emulated_folder})
endfunction()

file(GLOB driver_sources CONFIGURE_DEPENDS cuda/*.c)
add_emulated_library(emulated_driver libcuda.so.1 ${CMAKE_CURRENT_SOURCE_DIR}/cuda/exports.map ${driver_sources})
target_link_libraries(emulated_driver PRIVATE core PkgConfig::COMPRESSION Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
foreach(version 12090 13000)
  math(EXPR major "${version} / 1000")
  configure_file(runtime/exports.map.in exports-${major}.map @ONLY)
  add_emulated_library(emulated_runtime_${major} libcudart.so.${major} ${CMAKE_CURRENT_BINARY_DIR}/exports-${major}.map
                       ${runtime_sources})
  target_compile_definitions(emulated_runtime_${major} PRIVATE CF_RUNTIME_VERSION=${version})
  target_link_libraries(emulated_runtime_${major} PRIVATE emulated_driver Threads::Threads)
endforeach()

if(TARGET conform-cuda)
  add_dependencies(conform-cuda emulated_driver)
endif()

# It is loaded into every program of the command, so it takes no sanitizer's runtime with it.
add_library(emulated_loader MODULE loader/loader.c loader/compilers.c)
set_target_properties(emulated_loader PROPERTIES PREFIX "" OUTPUT_NAME loader LIBRARY_OUTPUT_DIRECTORY ${folder})
target_compile_options(emulated_loader PRIVATE -fno-sanitize=all)
target_link_options(emulated_loader PRIVATE -fno-sanitize=all)
target_link_libraries(emulated_loader PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(conform emulated_loader)
install(TARGETS emulated_loader DESTINATION ${emulated_folder})

add_executable(emulated_smi smi/main.c)
set_target_properties(emulated_smi PROPERTIES OUTPUT_NAME nvidia-smi RUNTIME_OUTPUT_DIRECTORY ${folder}/bin
                      INSTALL_RPATH $ORIGIN/..)
target_link_libraries(emulated_smi PRIVATE emulated_driver)
add_dependencies(conform emulated_smi)
install(TARGETS emulated_smi DESTINATION ${emulated_folder}/bin)

# For -lcuda, and for -lcudart with the nvcc of PyPI, which has no such file. They are linker's scripts because a wheel
# can hold no links.
file(CONFIGURE OUTPUT ${folder}/link/libcuda.so CONTENT "INPUT(-l:libcuda.so.1)\n")
file(CONFIGURE OUTPUT ${folder}/link/libcudart.so CONTENT "INPUT(-l:libcudart.so.13)\n")
install(DIRECTORY ${folder}/link DESTINATION ${emulated_folder})

# The command's Python need not have conform, so the hooks bring a spare copy of it.
file(MAKE_DIRECTORY ${folder}/python/spare)
foreach(name conform_emulation sitecustomize.py)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/emulation/${name} ${folder}/python/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/conform ${folder}/python/spare/conform SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/emulation/ DESTINATION ${emulated_folder}/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/conform DESTINATION ${emulated_folder}/python/spare PATTERN __pycache__ EXCLUDE)
