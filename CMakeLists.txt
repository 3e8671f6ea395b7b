cmake_minimum_required(VERSION 3.22)
project(tfguard VERSION 0.2.0 LANGUAGES CXX ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(FATAL_ERROR "tfguard runs only on Linux for x86-64.")
endif()

include(CMakeDependentOption)
include(GNUInstallDirs)
option(BUILD_TESTING "Build the tests" ON)
cmake_dependent_option(TFGUARD_TESTS "Build the tests of tfguard" ON BUILD_TESTING OFF)
option(CMAKE_UNITY_BUILD "Compile each part as a whole, so that fmt and json are parsed once" ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-ffunction-sections -fdata-sections -Wall -Wextra -Wshadow -Werror=switch)
# GCC would clear and copy a call's description with `rep`, which is a quarter of a check's cost.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>)
# For the code of a checked call. A wide load just after two narrow stores stalls the processor.
set(hot_path $<$<CONFIG:Release>:-O3> -fno-plt -fno-tree-slp-vectorize)
option(TFGUARD_WERROR "Treat warnings as errors" OFF)
if(TFGUARD_WERROR)
  add_compile_options(-Werror)
endif()
option(TFGUARD_SANITIZE "Build the fuzzers, with ASan and UBSan. This needs clang" OFF)
if(TFGUARD_SANITIZE)
  add_compile_options(-gline-tables-only -fsanitize=address,undefined,fuzzer-no-link
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# These keep locales out of fmt 9 and fmt 11. Every process would pay for relocating them.
add_compile_definitions("FMT_STATIC_THOUSANDS_SEPARATOR=','" FMT_USE_LOCALE=0)

macro(require package)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "${package} is missing. scripts/setup installs all that the build needs.")
  endif()
endmacro()
require(Threads)
require(fmt)
require(spdlog)
require(nlohmann_json)
require(CLI11)

# Debian's header-only target would link the shared fmt.
add_library(spdlog_headers INTERFACE)
target_include_directories(spdlog_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(spdlog_headers INTERFACE SPDLOG_FMT_EXTERNAL SPDLOG_NO_THREAD_ID)
target_link_libraries(spdlog_headers INTERFACE fmt::fmt-header-only)

# Only headers are used: nothing here links a CUDA library.
if(NOT CUDAToolkit_ROOT)
  set(CUDAToolkit_ROOT "$ENV{CUDAToolkit_ROOT}")
endif()
if(CUDAToolkit_ROOT OR NOT TFGUARD_CUDA)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/find-cuda ${CUDAToolkit_ROOT}
                  OUTPUT_VARIABLE found_cuda OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(TFGUARD_CUDA "${found_cuda}" CACHE PATH "Holds include/ and bin/ptxas of CUDA 12 or later" FORCE)
endif()
if(CUDAToolkit_ROOT AND NOT TFGUARD_CUDA)
  message(FATAL_ERROR "${CUDAToolkit_ROOT} lacks bin/ptxas, or the headers of CUDA 12 and cuBLAS.")
elseif(NOT TFGUARD_CUDA)
  message(FATAL_ERROR "The headers of CUDA 12 or later are missing. scripts/setup installs them.")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${TFGUARD_CUDA}/include)

# The command and the module find the library from their own place, so that a prefix can be moved.
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})

include(scripts/parts.cmake)
add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(loader)
add_subdirectory(forensics)
add_subdirectory(shim)
add_subdirectory(cli)
include(scripts/install.cmake)
enable_testing()
add_subdirectory(tests)
