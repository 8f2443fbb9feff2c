# Coverage guides the fuzzers through the parsers, and would only slow the hashing.
foreach(library hashgrove_runtime hashgrove_service hashgrove_openssl)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

foreach(name keys verify settings profile server client)
  add_executable(fuzz_${name} ${name}.cpp)
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer-no-link -O0)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE hashgrove_service)
  hashgrove_link_runtime(fuzz_${name} test/fuzz hashgrove_cpu)
endforeach()
target_link_libraries(fuzz_keys PRIVATE hashgrove_openssl)
