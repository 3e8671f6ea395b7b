# A preload's thread-local data is static, and reaching it any other way can call the loader.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ftls-model=initial-exec>)

add_part(interpose interpose OBJECT USES loader)
set_target_properties(interpose PROPERTIES UNITY_BUILD OFF)
add_part(session session USES present interpose survey spdlog_headers Threads::Threads)
add_part(loads loads USES session)
foreach(part session loads)
  target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()
add_part(sites sites USES session)
add_part(guard guard USES sites)
add_part(hooks hooks USES guard loads)
target_compile_options(guard PRIVATE ${hot_path})
target_compile_options(hooks PRIVATE ${hot_path})
add_part(ops ops USES hooks)
add_part(watcher . OBJECT USES ops)

add_library(shim SHARED)
target_link_libraries(shim PRIVATE interpose watcher)

# The job's exceptions pass through these frames. Our private copy of the unwinder must not be
# asked to handle them, so the frames carry no personality routine.
set_source_files_properties(hooks/on_call.cc interpose/call_with.cc interpose/process_events.cc
                            ops/pytorch_wrappers.cc ops/tensorflow_wrappers.cc
                            session/open_line.cc sites/python_flush.cc sites/tensorflow_hooks.cc
                            PROPERTIES COMPILE_OPTIONS -fno-exceptions)
# glibc declares that execl's first argument is never null, but accepts that.
set_property(SOURCE interpose/process_events.cc APPEND PROPERTY COMPILE_OPTIONS
             -fno-delete-null-pointer-checks)

# Any shared C++ runtime here would change which one the job gets. Before glibc 2.34, the real
# dlopen is in libdl, which must therefore be loaded although we call it by no name.
target_link_options(shim PRIVATE
  -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs,ALL
  LINKER:-Bsymbolic,-z,defs,-z,now,-z,nodelete,-z,noseparate-code,--gc-sections
  LINKER:--push-state,--no-as-needed,-ldl,--pop-state)
include(CheckLinkerFlag)
set(layout LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/start_up.ld)
check_linker_flag(CXX ${layout} TFGUARD_LINKER_INSERTS) # gold and mold cannot.
target_link_options(shim PRIVATE $<$<BOOL:${TFGUARD_LINKER_INSERTS}>:${layout}>)
set_target_properties(shim PROPERTIES
  OUTPUT_NAME tfguard LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SKIP_BUILD_RPATH ON
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map;${CMAKE_CURRENT_SOURCE_DIR}/start_up.ld")
