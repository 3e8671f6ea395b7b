# The doubles land in build/sim, a folder for each release, named as the real files are.
set(sim ${PROJECT_BINARY_DIR}/sim)
set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
link_libraries(cuda_headers ${CMAKE_DL_LIBS})
# GCC's "unique" symbols would keep a library from ever being unloaded.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
add_custom_target(doubles)

function(add_double folder name soversion version)
  set(target sim-${folder}-${name})
  add_library(${target} SHARED ${ARGN})
  string(REPLACE "." ";" parts "${version}.0.0")
  list(POP_FRONT parts major minor patch)
  target_compile_definitions(${target} PRIVATE SIM_MAJOR=${major} SIM_MINOR=${minor} SIM_PATCH=${patch})
  # NVIDIA's libraries are symbolic too, and version their symbols by soname.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic,--default-symver)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${soversion}
                        VERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${sim}/${folder})
  add_dependencies(doubles ${target})
endfunction()

add_library(sim_ptx STATIC ptx/launch.cc ptx/program.cc)
add_library(sim_driver OBJECT
  driver/devices.cc driver/execution.cc driver/gpu.cc driver/memory.cc driver/transfers.cc)
add_library(sim_product STATIC libraries/product.cc)
add_library(sim_cublas OBJECT libraries/cublas.cc)
set_target_properties(sim_ptx sim_driver PROPERTIES UNITY_BUILD ON)

add_double(driver-8.0 cuda 1 375.26 driver/version.cc)
add_double(driver-12.4 cuda 1 550.54.14 driver/version.cc driver/modern.cc)
target_compile_definitions(sim-driver-8.0-cuda PRIVATE SIM_VERSION=8000)
target_compile_definitions(sim-driver-12.4-cuda PRIVATE SIM_VERSION=12040)
target_link_libraries(sim-driver-8.0-cuda PRIVATE sim_driver sim_ptx)
target_link_libraries(sim-driver-12.4-cuda PRIVATE sim_driver sim_ptx)

add_double(cuda-10.0 cudart 10.0 10.0.130 libraries/cudart.cc libraries/embedded_cudart.cc)
add_double(cuda-10.0 cublas 10.0 10.0.130)
target_link_libraries(sim-cuda-10.0-cublas PRIVATE sim_cublas sim_product)
foreach(name cufft curand cusolver cusparse)
  add_double(cuda-10.0 ${name} 10.0 10.0.130 libraries/empty.cc)
endforeach()

add_double(cuda-11.2 cudart 11.0 11.2.152 libraries/cudart.cc)
add_double(cuda-11.2 cublasLt 11 11.4.1.1043 libraries/cublas_lt.cc)
add_double(cuda-11.2 cublas 11 11.4.1.1043)
add_double(cuda-11.2 cusolver 11 11.1.0.152 libraries/cusolver.cc)
add_double(cuda-11.2 cufft 10 10.4.1.152 libraries/empty.cc)
add_double(cuda-11.2 curand 10 10.2.3.152 libraries/empty.cc)
add_double(cuda-11.2 cusparse 11 11.4.1.1152 libraries/empty.cc)
target_link_libraries(sim-cuda-11.2-cublas PRIVATE
  sim_cublas sim_product -Wl,--no-as-needed sim-cuda-11.2-cublasLt)
target_link_libraries(sim-cuda-11.2-cusolver PRIVATE sim-cuda-11.2-cublas)

foreach(version 7.0.5 7.6.5 8.0.5 8.2.1 8.9.7 9.3.0)
  string(SUBSTRING ${version} 0 1 major)
  add_double(cudnn-${version} cudnn ${major} ${version} libraries/cudnn.cc)
endforeach()

add_double(site-packages tensorflow_framework 2 2 libraries/framework.cc)
set(package ${sim}/site-packages/tensorflow)
set_target_properties(sim-site-packages-tensorflow_framework PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}-2.6.2.dist-info)
file(WRITE ${package}/python/platform/build_info.py
     "build_info = {'cuda_version': '11.2', 'cudnn_version': '8.2.1'}\n")

add_executable(demo demo.cc)
target_link_libraries(demo PRIVATE sim-site-packages-tensorflow_framework)
set_target_properties(demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${sim})
add_dependencies(demo doubles)
