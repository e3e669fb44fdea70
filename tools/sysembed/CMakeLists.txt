add_executable(sysembed Explain.cpp Input.cpp Inspect.cpp Main.cpp Summary.cpp Why.cpp)
target_link_libraries(sysembed PRIVATE sysweir-analysis)
set_target_properties(sysembed PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/bin")
