add_part(facts facts USES loader kernels)
add_part(knowledge knowledge USES facts)
add_part(settings . USES knowledge)
add_part(survey survey USES facts cuda_headers)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
add_part(trace trace USES knowledge nlohmann_json::nlohmann_json ${ZSTD_ARCHIVE})
target_include_directories(trace SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
add_part(advice advice USES knowledge nlohmann_json::nlohmann_json)
add_part(findings findings USES advice cuda_headers)
add_part(plan plan USES findings)

# A stored summary is valid only under the rules that made it.
file(GLOB rules CONFIGURE_DEPENDS facts/* knowledge/* advice/* findings/* summary/* ../loader/frameworks/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rules})
set(fingerprint "")
foreach(file IN LISTS rules)
  file(MD5 ${file} hash)
  string(MD5 fingerprint "${fingerprint}${hash}")
endforeach()
set(generated ${CMAKE_CURRENT_BINARY_DIR}/fingerprint.cc)
file(CONFIGURE OUTPUT ${generated} @ONLY CONTENT [[
#include <string_view>
namespace tfguard { std::string_view rules_fingerprint() { return "@fingerprint@"; } }
]])
add_part(summary summary USES findings)
target_sources(summary PRIVATE ${generated})
set_source_files_properties(${generated} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
