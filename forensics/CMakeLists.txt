add_part(facts facts USES loader kernels)
add_part(knowledge knowledge USES facts)
add_part(settings . USES knowledge)
add_part(survey survey USES knowledge cuda_headers)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
add_part(trace trace USES knowledge nlohmann_json::nlohmann_json ${ZSTD_ARCHIVE})
target_include_directories(trace SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
add_part(rules rules rules/setup rules/run USES knowledge cuda_headers)
add_part(plan plan USES rules)
add_part(present present USES plan settings trace)

# A job spends little time in these, and they are most of the library's code.
foreach(part knowledge settings survey rules plan present)
  target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

# The JSON library is on the system's include path, so leaving it out of USES would not hide it.
set(no_json ${CMAKE_CURRENT_BINARY_DIR}/no_json)
foreach(header json.hpp json_fwd.hpp)
  file(CONFIGURE OUTPUT ${no_json}/nlohmann/${header} CONTENT "#error JSON belongs in present/\n")
endforeach()
target_include_directories(rules BEFORE PRIVATE ${no_json})
target_include_directories(plan BEFORE PRIVATE ${no_json})
