# Tests may use any part.
include_directories(${PROJECT_SOURCE_DIR})
# Even without the tests, the doubles can be built on request, with the packages' compiler.
add_subdirectory(sim EXCLUDE_FROM_ALL)
if(NOT TFGUARD_TESTS)
  return()
endif()
require(GTest)
include(GoogleTest)
add_subdirectory(support/fixtures)
add_subdirectory(bench)
add_subdirectory(fuzz)

# This makes thousands of plans. Beside unoptimised code, it would get that code's templates.
add_executable(plans_tests plans/property_test.cc)
target_link_libraries(plans_tests PRIVATE present GTest::gmock GTest::gtest_main)
gtest_discover_tests(plans_tests PROPERTIES LABELS plans)

# The tests themselves are not worth optimising; the interpreter and the product are.
add_compile_options(-O0 -Wno-sign-compare)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

add_library(test_support OBJECT support/job_test.cc support/loader_debug.cc support/process.cc
            support/properties.cc)
target_link_libraries(test_support PUBLIC GTest::gmock trace cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(test_support PUBLIC
  BUILD_FOLDER="${PROJECT_BINARY_DIR}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  COMPILER="${CMAKE_CXX_COMPILER}" CUDA_FOLDER="${TFGUARD_CUDA}" PTXAS="${TFGUARD_CUDA}/bin/ptxas")

# add_tests(LABEL FILE...) builds LABEL_tests. The files may be patterns.
function(add_tests label)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${label}_tests ${sources})
  target_link_libraries(${label}_tests PRIVATE test_support report settings sim_product sim_ptx)
  add_dependencies(${label}_tests shim tfguard demo fixtures gpu_check)
  gtest_discover_tests(${label}_tests DISCOVERY_TIMEOUT 60 TEST_FILTER -Measure.*
                       PROPERTIES LABELS ${label})
endfunction()

add_tests(unit unit/*.cc ../shim/guard/budget.cc)
add_tests(shim shim/*.cc ../shim/guard/shape_table.cc)
target_link_libraries(shim_tests PRIVATE survey)
target_link_options(shim_tests PRIVATE LINKER:--export-dynamic-symbol=in_constructor)
add_tests(cli cli/*.cc)
add_tests(stress stress/*.cc)
add_tests(real real/launchers_test.cc real/libraries_test.cc real/stories_test.cc
          real/cudnn_graphs_test.cc real/fix_test.cc real/nans_test.cc
          real/sites_test.cc real/tensorflow_test.cc)
add_tests(heavy real/heavy_test.cc real/heavy_sites_test.cc real/current_stacks_test.cc
          real/fix_routes_test.cc real/heavy_nans_test.cc real/package_test.cc
          real/plans_test.cc real/prometheus_test.cc real/tutorial_test.cc real/viewers_test.cc)
