# Most of a first build goes into reading the standard library again and again. A compiler cache
# does better without this.

if(CMAKE_CXX_COMPILER_LAUNCHER OR HASHGROVE_SANITIZE)
  return()
endif()

set(headers <algorithm> <array> <atomic> <bitset> <chrono> <condition_variable> <deque> <filesystem>
            <functional> <map> <memory> <mutex> <optional> <span> <string> <thread> <unordered_map>
            <vector>)
target_precompile_headers(hashgrove_cpu PRIVATE ${headers})
list(APPEND headers <openssl/err.h> <openssl/evp.h>)
target_precompile_headers(hashgrove_runtime PRIVATE ${headers})
foreach(target hashgrove_api hashgrove_openssl hashgrove_service)
  target_precompile_headers(${target} REUSE_FROM hashgrove_runtime)
endforeach()
if(HASHGROVE_COMMAND)
  target_precompile_headers(hashgrove_command PRIVATE ${headers} <iostream> <nlohmann/json.hpp>)
endif()
