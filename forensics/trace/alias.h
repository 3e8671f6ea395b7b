#pragma once

#include <string>
#include <string_view>

namespace tfguard {

// Returns an alias such as user-3fa2c1d0. It depends on a private key, which is made at first use
// in the user's state folder. If no key can be kept there, aliases last for this process only.
std::string alias_of(std::string_view kind, std::string_view name);

}  // namespace tfguard
