add_part(report report USES present)
find_path(YAML_CPP_INCLUDE_DIR yaml-cpp/yaml.h REQUIRED)
find_library(YAML_CPP_ARCHIVE libyaml-cpp.a REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
add_part(doctor doctor USES plan survey trace ${YAML_CPP_ARCHIVE} ${CMAKE_DL_LIBS})
target_include_directories(doctor SYSTEM PRIVATE ${YAML_CPP_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
add_part(fix fix USES doctor present)
add_part(replay replay USES knowledge trace cuda_headers ${CMAKE_DL_LIBS})

add_part(command . OBJECT USES doctor fix replay report settings CLI11::CLI11 Threads::Threads
         ${ZLIB_ARCHIVE})
target_include_directories(command SYSTEM PRIVATE ${LIBELF_INCLUDE_DIR}) # zlib.h is beside it.
target_compile_definitions(command PRIVATE TFGUARD_VERSION="${PROJECT_VERSION}"
                           TFGUARD_LIBRARY_FOLDER="${library_folder}")

# Makes a string literal of a file, for a part to include.
function(embed file included)
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/${included} CONTENT "R\"text(@text@)text\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
endfunction()
embed(docs/reference/findings.md command/cli/findings_manual.inc)
embed(cli/fix/proof.py fix/cli/fix/proof_script.inc)
embed(cli/fix/redirect.py fix/cli/fix/redirect_script.inc)

add_part(gpu_checks gpu_check OBJECT USES kernels cuda_headers ${CMAKE_DL_LIBS})

# These are copied to other machines, so they bring their C++ runtime.
add_link_options(-static-libstdc++ -static-libgcc LINKER:--gc-sections)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(tfguard)
target_link_libraries(tfguard PRIVATE command)
add_executable(gpu_check)
target_link_libraries(gpu_check PRIVATE gpu_checks)
# `tfguard gpu-check` finds its script through this link, wherever the build folder is.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts/gpu-check ${PROJECT_BINARY_DIR}/gpu-check SYMBOLIC)
