# A module, so that no command pays for loading libcurl unless its keys are in etcd.
find_package(CURL REQUIRED)
add_library(hashgrove-curl MODULE module.cpp)
set_target_properties(hashgrove-curl PROPERTIES PREFIX "")
target_link_libraries(hashgrove-curl PRIVATE CURL::libcurl)
hashgrove_export(hashgrove-curl hashgrove_curl_module)
hashgrove_place(hashgrove-curl "${HASHGROVE_LIB}/hashgrove" runtime)
add_dependencies(hashgrove_command hashgrove-curl)
