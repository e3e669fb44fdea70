# Apart, because it is all that the compiler needs.
add_library(sysweir-facts STATIC lib/formats/Facts.cpp)
target_include_directories(sysweir-facts PUBLIC include "${PROJECT_SOURCE_DIR}/kernel/src/include/uapi")
target_include_directories(sysweir-facts PRIVATE lib)
target_link_libraries(sysweir-facts PUBLIC LLVM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.cpp)
list(FILTER sources EXCLUDE REGEX formats/Facts.cpp)
add_library(sysweir-analysis STATIC ${sources})
target_include_directories(sysweir-analysis PRIVATE lib)
target_link_libraries(sysweir-analysis PUBLIC sysweir-facts)
