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
  target_link_libraries(${target} PRIVATE sim_product)
  add_dependencies(doubles ${target})
endfunction()

add_library(sim_ptx STATIC ptx/launch.cc ptx/program.cc)
add_library(sim_driver OBJECT
  driver/devices.cc driver/execution.cc driver/gpu.cc driver/memory.cc driver/transfers.cc)
add_library(sim_product STATIC libraries/product.cc)
add_library(sim_cublas OBJECT libraries/cublas.cc)
add_library(sim_cublas_lt OBJECT libraries/cublas_lt.cc)
add_library(sim_cudnn OBJECT libraries/cudnn_backend.cc libraries/cudnn_ops.cc)
add_library(sim_nothing OBJECT libraries/empty.cc)
set_target_properties(sim_ptx sim_driver PROPERTIES UNITY_BUILD ON)

set(modern_driver driver/version.cc driver/modern.cc driver/graphs.cc driver/generated_code.cc)
add_double(driver-8.0 cuda 1 375.26 driver/version.cc)
add_double(driver-11.4 cuda 1 470.82.01 ${modern_driver})
add_double(driver-12.4 cuda 1 550.54.14 ${modern_driver})
target_compile_definitions(sim-driver-8.0-cuda PRIVATE SIM_VERSION=8000)
target_compile_definitions(sim-driver-11.4-cuda PRIVATE SIM_VERSION=11040)
target_compile_definitions(sim-driver-12.4-cuda PRIVATE SIM_VERSION=12040)
add_double(driver-13.2 cuda 1 595.45.04 ${modern_driver}
           driver/newest.cc driver/unsupported.cc driver/virtual_memory.cc)
add_double(driver-13.2 nvidia-ml 1 595.45.04 libraries/nvml.cc)
target_compile_definitions(sim-driver-13.2-cuda PRIVATE SIM_VERSION=13020)
foreach(release 8.0 11.4 12.4 13.2)
  target_link_libraries(sim-driver-${release}-cuda PRIVATE sim_driver sim_ptx)
endforeach()

foreach(full 9.0.176 9.1.85 10.0.130)
  string(REGEX REPLACE "[.][0-9]+$" "" release ${full})
  add_double(cuda-${release} cudart ${release} ${full} libraries/cudart.cc)
  add_double(cuda-${release} cublas ${release} ${full})
  target_link_libraries(sim-cuda-${release}-cublas PRIVATE sim_cublas)
  foreach(name cufft curand cusolver cusparse)
    add_double(cuda-${release} ${name} ${release} ${full} $<TARGET_OBJECTS:sim_nothing>)
  endforeach()
endforeach()
target_sources(sim-cuda-10.0-cudart PRIVATE libraries/embedded_cudart.cc)

add_double(cuda-11.2 cudart 11.0 11.2.152 libraries/cudart.cc)
add_double(cuda-11.2 cublasLt 11 11.4.1.1043 $<TARGET_OBJECTS:sim_cublas_lt>)
add_double(cuda-11.2 cublas 11 11.4.1.1043)
add_double(cuda-11.2 cusolver 11 11.1.0.152 libraries/cusolver.cc)
add_double(cuda-11.2 cufft 10 10.4.1.152 libraries/cufft.cc)
add_double(nccl-2.21 nccl 2 2.21.5 libraries/nccl.cc)
add_double(cuda-11.2 curand 10 10.2.3.152 $<TARGET_OBJECTS:sim_nothing>)
add_double(cuda-11.2 cusparse 11 11.4.1.1152 $<TARGET_OBJECTS:sim_nothing>)
target_link_libraries(sim-cuda-11.2-cublas PRIVATE
  sim_cublas -Wl,--no-as-needed sim-cuda-11.2-cublasLt)
target_link_libraries(sim-cuda-11.2-cusolver PRIVATE sim-cuda-11.2-cublas)

foreach(version 7.0.5 7.1.2 7.4.1 7.6.5 8.0.5 8.2.1 8.9.7 9.1.0 9.3.0 9.10.2 9.28.1)
  string(SUBSTRING ${version} 0 1 major)
  add_double(cudnn-${version} cudnn ${major} ${version} libraries/cudnn.cc $<TARGET_OBJECTS:sim_cudnn>)
endforeach()
# The others do not say which CUDA they are for, and so suit any.
foreach(cuda 11030 12020)
  add_double(cudnn-for-${cuda} cudnn 8 8.9.7 libraries/cudnn.cc $<TARGET_OBJECTS:sim_cudnn>)
  target_compile_definitions(sim-cudnn-for-${cuda}-cudnn PRIVATE SIM_CUDA=${cuda})
endforeach()

add_double(cuda-12.5 cudart 12 12.5.82 libraries/cudart.cc libraries/cudart_work.cc)
add_double(cuda-12.5 cublasLt 12 12.5.3.2 $<TARGET_OBJECTS:sim_cublas_lt>)
add_double(cuda-12.5 cublas 12 12.5.3.2)
add_double(cuda-12.5 cufft 11 11.2.3.61 $<TARGET_OBJECTS:sim_nothing>)
add_double(cuda-12.5 cusolver 11 11.6.3.83 $<TARGET_OBJECTS:sim_nothing>)
add_double(cuda-12.5 cusparse 12 12.5.1.3 $<TARGET_OBJECTS:sim_nothing>)
target_link_libraries(sim-cuda-12.5-cublas PRIVATE
  sim_cublas -Wl,--no-as-needed sim-cuda-12.5-cublasLt)

add_double(cuda-13.1 cublasLt 13 13.2.0.9 $<TARGET_OBJECTS:sim_cublas_lt>)

add_double(cuda-13.2 cudart 13 13.2.86
  libraries/cudart.cc libraries/cudart_work.cc libraries/cudart_13.cc)
add_double(cuda-13.2 cublasLt 13 13.4.3.11 $<TARGET_OBJECTS:sim_cublas_lt>)
add_double(cuda-13.2 cublas 13 13.4.3.11)
target_link_libraries(sim-cuda-13.2-cublas PRIVATE
  sim_cublas -Wl,--no-as-needed sim-cuda-13.2-cublasLt)

add_double(idle cuda 1 550.54.14 idle/driver.cc)
add_double(idle cublas 11 11.4.1.1043 idle/cublas.cc)

add_double(site-packages tensorflow_framework 2 2 libraries/framework.cc)
# Like TensorFlow, it calls its own functions through addresses that the loader binds at once.
target_link_options(sim-site-packages-tensorflow_framework PRIVATE LINKER:-Bno-symbolic,-z,now)
configure_file(libraries/standin.py ${sim}/site-packages/standin.py COPYONLY)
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
