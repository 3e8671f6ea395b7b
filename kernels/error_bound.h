#pragma once

#include "kernels/element.h"

namespace tfguard {

// Returns how far a correct library's result can be from the true product. See
// docs/reference/checks.md.
ErrorBound error_bound(const Gemm& gemm);

// For a complex type, returns the precision of the real and imaginary parts.
Precision precision_of(ElementType type);

double largest_value(ElementType type);

// `element` must point to host memory.
Number read_element(const void* element, ElementType type);

}  // namespace tfguard
