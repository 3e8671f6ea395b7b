// The packages on PyPI that hold the modules that jobs often import.
#pragma once

#include <string>
#include <string_view>

namespace tfguard {

// Returns an empty string for any other module. A package on PyPI that merely has a module's name
// can be anybody's, so tfguard never guesses.
std::string package_with(std::string_view module);
// Returns PyPI's name for one of those packages that conda has, or an empty string.
std::string pypi_name_of(std::string_view conda_package);

// To compile one of these takes minutes, and mostly fails.
constexpr std::string_view kCompiledPackages =
    "numpy,scipy,pandas,h5py,scikit-learn,scikit-image,matplotlib,pillow,opencv-python,"
    "opencv-python-headless,opencv-contrib-python,grpcio,llvmlite,numba,lxml,spacy,statsmodels,"
    "sentencepiece,tokenizers,pyarrow,shapely,pywavelets,kiwisolver,tables";

}  // namespace tfguard
