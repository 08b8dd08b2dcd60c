# What `cmake --install`, the .deb and the wheel hold. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(suite_folder ${CMAKE_INSTALL_DATADIR}/conform/cases)
file(RELATIVE_PATH suite_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/conform/cases)
set(emulated_folder ${CMAKE_INSTALL_LIBDIR}/conform/emulated)
file(RELATIVE_PATH driver_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/conform/emulated)
set_property(SOURCE conformance/runners/own_files.c PROPERTY COMPILE_DEFINITIONS
             CF_SUITE_FROM_PROGRAMS="${suite_from_programs}" CF_DRIVER_FROM_PROGRAMS="${driver_from_programs}")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/yaml-cases ${PROJECT_BINARY_DIR}/suite SYMBOLIC)

foreach(program conform conform-cuda conform-vulkan)
  if(TARGET ${program})
    install(TARGETS ${program})
  endif()
endforeach()
install(PROGRAMS scripts/nightly TYPE BIN RENAME conform-nightly)
install(TARGETS libconform EXPORT conform INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY yaml-cases/ DESTINATION ${suite_folder})
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME conform)

# A wheel can hold no links, and Python needs nothing below.
if(SKBUILD)
  install(FILES packaging/notices.md TYPE DOC)
  if(CONFORM_LICENCES) # scripts/package gathers those of the libraries that it bundles.
    install(DIRECTORY ${CONFORM_LICENCES}/ TYPE DOC)
  endif()
  return()
endif()
set_target_properties(libconform PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

install(FILES include/conform.h TYPE INCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES packaging/notices.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)

file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/conform.pc.in conform.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/conform.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/conform)
install(EXPORT conform NAMESPACE conform:: FILE conform-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/conform-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/conform-config-version.cmake DESTINATION ${package_folder})

# The man page is made by running the program.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT conform.1 DEPENDS conform packaging/make-man-page VERBATIM
                     COMMAND sh ${PROJECT_SOURCE_DIR}/packaging/make-man-page $<TARGET_FILE:conform> conform.1)
  add_custom_target(man_page ALL DEPENDS conform.1)
  install(FILES ${PROJECT_BINARY_DIR}/conform.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The conform project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "An interpreter for matrix instructions, attention, scatter and other GPU operations,
with a conformance suite, runners for CUDA and Vulkan, and a C library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mesa-vulkan-drivers | vulkan-icd")
include(CPack)
