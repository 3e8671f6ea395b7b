#include "base/literal.h"

namespace tfguard {

Literal::Literal(const char* text) : std::string_view(text) {}

}  // namespace tfguard
