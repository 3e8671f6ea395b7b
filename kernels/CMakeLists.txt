# Only clang still writes PTX that old drivers accept. Clang needs nothing from the CUDA Toolkit.
# --cuda-path stops it from finding a toolkit, which would raise the PTX version.
find_program(PTX_COMPILER NAMES clang++ clang++-14 clang++-18 REQUIRED)
set(ptx ${CMAKE_CURRENT_BINARY_DIR}/check.ptx)
set(literal ${CMAKE_CURRENT_BINARY_DIR}/check_ptx.inc)
add_custom_command(
  OUTPUT ${ptx} ${literal}
  COMMAND ${PTX_COMPILER} -x cuda -std=c++20 -O2 -Wall -Wextra -Werror --cuda-device-only
          --cuda-gpu-arch=sm_30 --cuda-path=${CMAKE_CURRENT_BINARY_DIR} -nocudainc -nocudalib
          -Xclang -target-feature -Xclang -ptx42 -Xclang -target-feature -Xclang +ptx32
          -I${PROJECT_SOURCE_DIR} -S ${CMAKE_CURRENT_SOURCE_DIR}/check.cu -o ${ptx}
  COMMAND ${CMAKE_COMMAND} -DPTX=${ptx} -DLITERAL=${literal}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_ptx.cmake
  DEPENDS check.cu check.h device.cuh element.h gemm.h peak.cuh recompute.cuh scan.cuh
          embed_ptx.cmake
  VERBATIM)

add_custom_target(ptx DEPENDS ${literal})

add_part(kernels .)
target_compile_options(kernels PRIVATE ${hot_path})
add_dependencies(kernels ptx)

target_include_directories(kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
