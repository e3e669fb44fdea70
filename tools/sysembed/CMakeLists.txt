add_executable(sysembed
  Embed.cpp
  Explain.cpp
  FilterSections.cpp
  Input.cpp
  Inspect.cpp
  Main.cpp
  Output.cpp
  PolicyFile.cpp
  Sign.cpp
  Summary.cpp
  Why.cpp)
target_link_libraries(sysembed PRIVATE sysweir-analysis)
set_target_properties(sysembed PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/bin")
