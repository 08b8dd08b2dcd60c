pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

add_executable(time_case time_case.c)
target_link_libraries(time_case PRIVATE core)

add_executable(time_peer time_peer.c)
target_link_libraries(time_peer PRIVATE core PkgConfig::OPENBLAS)
