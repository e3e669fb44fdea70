foreach(arch x86_64 aarch64)
  add_custom_command(OUTPUT ${arch}.inc
    COMMAND "${CMAKE_C_COMPILER}" --target=${arch}-linux -c "${CMAKE_CURRENT_SOURCE_DIR}/stub/${arch}.S" -o ${arch}.o
    COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-objcopy" -O binary --only-section=.text ${arch}.o ${arch}.bin
    COMMAND od -An -v -tu1 -w1 ${arch}.bin | sed s/$/,/ > ${arch}.inc
    DEPENDS stub/${arch}.S stub/stub.h
    VERBATIM)
endforeach()

add_custom_command(OUTPUT SysembedOptions.inc
  COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen" -gen-opt-parser-defs
          -I "${LLVM_INCLUDE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/Options.td" -o SysembedOptions.inc
  DEPENDS Options.td)
add_custom_target(sysembed-options-file DEPENDS SysembedOptions.inc)
add_library(sysembed-options INTERFACE)
add_dependencies(sysembed-options sysembed-options-file)
target_include_directories(sysembed-options SYSTEM INTERFACE "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(sysembed
  Alternatives.cpp
  Batch.cpp
  Bundle.cpp
  ContainerProfile.cpp
  Denial.cpp
  Diff.cpp
  Embed.cpp
  Explain.cpp
  Export.cpp
  ExportService.cpp
  Extract.cpp
  Family.cpp
  FamilyScripts.cpp
  Input.cpp
  Inspect.cpp
  Json.cpp
  Layers.cpp
  LogLine.cpp
  Main.cpp
  Options.cpp
  Output.cpp Places.cpp
  Policies.cpp
  PolicyFile.cpp
  Recipe.cpp
  Refresh.cpp
  RulesJson.cpp
  ShellScript.cpp
  Sign.cpp
  Stub.cpp
  Summary.cpp
  Survey.cpp
  Symbolizer.cpp
  SystemdDropIn.cpp
  Tool.cpp
  Union.cpp
  Unit.cpp
  Watchdog.cpp
  Why.cpp
  aarch64.inc
  x86_64.inc)
target_link_libraries(sysembed PRIVATE sysembed-options sysweir-analysis)
set_target_properties(sysembed PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/bin")
