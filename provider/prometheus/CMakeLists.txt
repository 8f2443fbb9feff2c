# A module, so that no other command pays for loading a web server, or needs one to be installed.
hashgrove_sources(sources provider/prometheus)
add_library(hashgrove-prometheus MODULE ${sources})
set_target_properties(hashgrove-prometheus PROPERTIES PREFIX "")
target_link_libraries(hashgrove-prometheus PRIVATE prometheus-cpp-pull prometheus-cpp-core
                                                   nlohmann_json::nlohmann_json)
hashgrove_export(hashgrove-prometheus hashgrove_prometheus_module)
hashgrove_place(hashgrove-prometheus "${HASHGROVE_LIB}/hashgrove" runtime)
add_dependencies(hashgrove_command hashgrove-prometheus)
