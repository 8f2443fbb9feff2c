# What is installed besides the binaries. scripts/package makes a package of each component.

include(CMakePackageConfigHelpers)

set(data "${CMAKE_INSTALL_DATADIR}")
configure_file(scripts/systemd/hashgrove.service.in hashgrove.service @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/hashgrove.service" scripts/systemd/hashgrove.socket
              scripts/systemd/hashgrove-relay.service
        DESTINATION lib/systemd/system COMPONENT runtime)
foreach(kind sysusers tmpfiles)
  install(FILES scripts/systemd/${kind}.conf DESTINATION lib/${kind}.d RENAME hashgrove.conf
          COMPONENT runtime)
endforeach()
install(FILES provider/prometheus/alerts.yml DESTINATION "${data}/hashgrove" COMPONENT runtime)
install(FILES docs/man/hashgrove.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT runtime)
install(FILES docs/man/hashgrove.7 DESTINATION "${CMAKE_INSTALL_MANDIR}/man7" COMPONENT runtime)
install(FILES provider/cli/completion.bash DESTINATION "${data}/bash-completion/completions"
        RENAME hashgrove COMPONENT runtime)
install(FILES README.md LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" COMPONENT runtime)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}" COMPONENT runtime PATTERN man EXCLUDE)

install(FILES provider/api/hashgrove.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" COMPONENT dev)
install(EXPORT hashgrove NAMESPACE hashgrove:: FILE hashgroveConfig.cmake
        DESTINATION "${HASHGROVE_LIB}/cmake/hashgrove" COMPONENT dev)
write_basic_package_version_file(hashgroveConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/hashgroveConfigVersion.cmake"
        DESTINATION "${HASHGROVE_LIB}/cmake/hashgrove" COMPONENT dev)
file(RELATIVE_PATH include_from_pc "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(CONFIGURE OUTPUT hashgrove.pc @ONLY CONTENT [[
Name: hashgrove
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${pcfiledir}/@include_from_pc@
Libs: -L${pcfiledir}/.. -lhashgrove
]])
install(FILES "${PROJECT_BINARY_DIR}/hashgrove.pc" DESTINATION "${HASHGROVE_LIB}/pkgconfig" COMPONENT dev)
