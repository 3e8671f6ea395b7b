# It is carried to other machines, and so brings its C++ runtime.
add_executable(gpu_check gpu_check.cc)
target_link_libraries(gpu_check PRIVATE kernels sim_product cuda_headers ${CMAKE_DL_LIBS})
target_link_options(gpu_check PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(gpu_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(benchmark QUIET)
if(NOT benchmark_FOUND OR NOT TFGUARD_TESTS)
  return()
endif()

add_library(empty SHARED EXCLUDE_FROM_ALL ../sim/libraries/empty.cc)
target_link_options(empty PRIVATE LINKER:--as-needed)

add_executable(bench_calls EXCLUDE_FROM_ALL calls.cc)
target_link_libraries(bench_calls PRIVATE
  benchmark::benchmark cuda_headers sim-idle-cublas sim-idle-cuda)
add_dependencies(bench_calls empty)
