add_executable(sysweir-processor-check Check.cpp Encodings.cpp)
target_include_directories(sysweir-processor-check PRIVATE "${PROJECT_SOURCE_DIR}/analysis/lib")
target_link_libraries(sysweir-processor-check PRIVATE sysweir-analysis)
