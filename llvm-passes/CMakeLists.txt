# The assembler's macros, as a string for inline assembly.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sysweir-cfi.inc)
file(STRINGS sysweir-cfi.inc macros REGEX "^[^#/]")
list(JOIN macros "\n" macros)
file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/include/sysweir/CfiMacros.inc" CONTENT "R\"(@macros@\n)\"\n" @ONLY)

# The passes, for the plugin and for lld, which generates code itself under -flto.
add_library(sysweir-passes STATIC
  CfiInstrument.cpp
  CfiPrepare.cpp
  ContextStores.cpp
  NeededParameters.cpp
  PipelineHook.cpp
  PointerFlows.cpp
  PrivateFields.cpp
  RecordFacts.cpp
  VirtualCalls.cpp)
target_include_directories(sysweir-passes PUBLIC .)
target_link_libraries(sysweir-passes PUBLIC sysweir-facts)

add_library(sysweir-plugin MODULE Plugin.cpp)
target_link_libraries(sysweir-plugin PRIVATE sysweir-passes)
set_target_properties(sysweir-plugin PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/lib/sysweir")
