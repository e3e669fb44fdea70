add_executable(sysweir-without-facts WithoutFacts.cpp)
target_link_libraries(sysweir-without-facts PRIVATE sysweir-analysis)
