# Linked in a build of their own, which has the sanitizers. Any other only tells clang-tidy of them.
set(sysembed "${PROJECT_SOURCE_DIR}/tools/sysembed")
add_executable(facts FuzzFacts.cpp)
add_executable(lifter FuzzLifter.cpp)
add_executable(policy FuzzPolicy.cpp
  "${sysembed}/Input.cpp" "${sysembed}/Json.cpp" "${sysembed}/PolicyFile.cpp" "${sysembed}/Summary.cpp")
target_include_directories(policy PRIVATE "${sysembed}")
foreach(fuzzer facts lifter policy)
  target_link_libraries(${fuzzer} PRIVATE sysweir-stock -fsanitize=fuzzer)
  set_target_properties(${fuzzer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/obj/fuzz")
endforeach()
