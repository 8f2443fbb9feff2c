# What is installed besides the binaries, and the Debian packages.

include(CMakePackageConfigHelpers)

set(data "${CMAKE_INSTALL_DATADIR}")
configure_file(provider/service/hashgrove.service.in hashgrove.service @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/hashgrove.service" DESTINATION lib/systemd/system COMPONENT runtime)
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

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Hashgrove project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME hashgrove)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The provider, the hashgrove command and the C library.")
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The CUDA back end. It needs an NVIDIA driver, and no toolkit.")
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C header, with CMake and pkg-config files.")
set(CPACK_DEBIAN_NGINX_DESCRIPTION "The nginx module for asynchronous TLS handshakes.")
set(CPACK_DEBIAN_NGINX_PACKAGE_NAME libnginx-mod-http-hashgrove)
foreach(component CUDA DEV NGINX)
  set(CPACK_COMPONENT_${component}_DEPENDS runtime)
endforeach()
# A module loads only into the nginx release that it was built for.
if(TARGET hashgrove_nginx)
  file(STRINGS "${HASHGROVE_NGINX_SOURCE}/src/core/nginx.h" nginx_version REGEX "define NGINX_VERSION ")
  string(REGEX MATCH "[0-9.]+" nginx_version "${nginx_version}")
  set(CPACK_DEBIAN_NGINX_PACKAGE_DEPENDS "nginx (>= ${nginx_version}), nginx (<< ${nginx_version}.1~)")
endif()
# The packages install under /usr, whatever prefix the build has.
file(CONFIGURE OUTPUT package-unit.cmake @ONLY CONTENT [[
file(GLOB_RECURSE units "${CPACK_TEMPORARY_DIRECTORY}/*/hashgrove.service")
foreach(unit IN LISTS units)
  file(READ "${unit}" text)
  string(REPLACE "=@CMAKE_INSTALL_FULL_BINDIR@/" "=/usr/@HASHGROVE_BIN@/" text "${text}")
  file(WRITE "${unit}" "${text}")
endforeach()
]])
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_BINARY_DIR}/package-unit.cmake")
include(CPack)
