# lld's ELF port against the installed LLVM. Upstream's own build would add its
# four other ports, and take three times as long.
set(lld "${SYSWEIR_LLD_SOURCE}")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")

set(LLD_VERSION "${LLVM_PACKAGE_VERSION}")
configure_file("${lld}/include/lld/Common/Version.inc.in" "${generated}/lld/Common/Version.inc")
file(CONFIGURE OUTPUT "${generated}/VCSVersion.inc" CONTENT "")
add_custom_command(OUTPUT "${generated}/Options.inc"
  COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen" -gen-opt-parser-defs --write-if-changed
          -I "${LLVM_INCLUDE_DIR}" "${lld}/ELF/Options.td" -o "${generated}/Options.inc"
  DEPENDS "${lld}/ELF/Options.td")

find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
file(GLOB upstream "${lld}/Common/*.cpp" "${lld}/ELF/*.cpp" "${lld}/ELF/Arch/*.cpp")
add_library(lld-upstream OBJECT ${upstream} "${generated}/Options.inc")
target_compile_options(lld-upstream PRIVATE -O1 -w)
target_include_directories(lld-upstream SYSTEM PUBLIC "${lld}/include" "${lld}/ELF" "${generated}")
target_include_directories(lld-upstream PRIVATE src)
target_link_libraries(lld-upstream PUBLIC LLVM ZLIB::ZLIB "${ZSTD_LIBRARY}")

add_executable(ld.lld
  src/AppendSections.cpp
  src/CheckRelocations.cpp
  src/CollectFacts.cpp
  src/DynamicLink.cpp
  src/Main.cpp
  src/Output.cpp
  src/Sysweir.cpp)
target_link_libraries(ld.lld PRIVATE lld-upstream sysweir-analysis sysweir-passes)
# libstdc++ 12 warns of its own std::stable_sort.
target_compile_options(ld.lld PRIVATE -Wno-deprecated-declarations)
set_target_properties(ld.lld PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SYSWEIR_PREFIX}/lib/sysweir")
