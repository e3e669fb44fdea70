find_package(GTest REQUIRED)
add_executable(sysweir-unit-tests FactsTest.cpp FilterTest.cpp OrderTest.cpp PolicyTest.cpp RulesTest.cpp
               ValueTest.cpp)
target_include_directories(sysweir-unit-tests PRIVATE "${PROJECT_SOURCE_DIR}/analysis/lib")
target_link_libraries(sysweir-unit-tests PRIVATE sysweir-analysis GTest::gtest_main)
