// What is known about TensorFlow's releases.
#pragma once

#include "loader/framework.h"
#include "loader/version.h"

namespace tfguard {

// The compiled cuDNN version from the installation's files or, if they give only the major, an
// estimate from the official build of that release.
SourcedVersion compiled_cudnn(const Framework& framework);

// Whether this release insists on the very minor version of cuDNN that it was compiled with.
bool needs_same_cudnn_minor(const Framework& framework, const Version& compiled);

}  // namespace tfguard
