// What is known about TensorFlow's releases.
#pragma once

#include "forensics/findings/finding.h"
#include "loader/framework.h"
#include "loader/version.h"

namespace tfguard {

// The compiled cuDNN version from the installation's files or, if they give only the major, an
// estimate from the official build of that release.
SourcedVersion compiled_cudnn(const Framework& framework);

// Whether this release insists on the very minor version of cuDNN that it was compiled with.
bool needs_same_cudnn_minor(const Framework& framework, const Version& compiled);

// The TensorFlow 1 that runs on Ampere, with a CUDA 11 driver and glibc 2.17.
Fix tensorflow_1_for_cuda_11();

}  // namespace tfguard
