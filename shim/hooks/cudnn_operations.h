// The operations of cuDNN's backend API that tfguard knows, and the tensors that each one has.
// The numbers are the same in cuDNN 8 and 9. The names are those in a plan's JSON.
#pragma once

#include <string_view>
#include <utility>

#include "kernels/gemm.h"

namespace tfguard {

constexpr ElementType cudnn_element_type(int64_t data_type) {
  using enum ElementType;
  return data_type == 0   ? kF32
         : data_type == 1 ? kF64
         : data_type == 2 ? kF16
         : data_type == 9 ? kBf16
                          : kUnsupported;
}

enum class NodeType {
  kUnknown = -1,
  kConvolution = 10,
  kFilterGradient = 11,
  kInputGradient = 12,
  kPointwise = 13,
  kStatistics = 14,
  kProduct = 19,
  kReduction = 22,
  kNormalisation = 29,
  kNormalisationGradient = 30,
  kReshape = 31,
  kRandom = 33,
  kAttention = 41,
  kAttentionGradient = 43,
  kBandMask = 44,
};

constexpr std::pair<std::string_view, NodeType> kNodeNames[] = {
    {"CONVOLUTION_FORWARD", NodeType::kConvolution},
    {"CONVOLUTION_BACKWARD_FILTER", NodeType::kFilterGradient},
    {"CONVOLUTION_BACKWARD_DATA", NodeType::kInputGradient},
    {"POINTWISE", NodeType::kPointwise},
    {"MATMUL", NodeType::kProduct},
    {"REDUCTION", NodeType::kReduction},
    {"NORM_FORWARD", NodeType::kNormalisation},
    {"NORM_BACKWARD", NodeType::kNormalisationGradient},
    {"RESHAPE", NodeType::kReshape},
    {"RNG", NodeType::kRandom},
    {"DIAGONAL_BAND_MASK", NodeType::kBandMask},
    {"SDPA_FWD", NodeType::kAttention}};

// A tensor of lengths means that the operation leaves a part of its output unwritten.
enum class PortUse { kInput, kOutput, kLengths };

struct Port {
  NodeType node;
  int attribute;
  std::string_view name;
  PortUse use = PortUse::kInput;
};

// clang-format off
constexpr Port kPorts[] = {
    {NodeType::kConvolution, 703, "W"},
    {NodeType::kConvolution, 704, "X"},
    {NodeType::kConvolution, 705, "Y", PortUse::kOutput},
    {NodeType::kInputGradient, 709, "W"},
    {NodeType::kInputGradient, 710, "dX", PortUse::kOutput},
    {NodeType::kInputGradient, 711, "dY"},
    {NodeType::kFilterGradient, 715, "dW", PortUse::kOutput},
    {NodeType::kFilterGradient, 716, "X"},
    {NodeType::kFilterGradient, 717, "dY"},

    {NodeType::kPointwise, 751, "X"},
    {NodeType::kPointwise, 752, "B"},
    {NodeType::kPointwise, 753, "Y", PortUse::kOutput},
    {NodeType::kPointwise, 756, "dX", PortUse::kOutput},
    {NodeType::kPointwise, 757, "dY"},
    {NodeType::kPointwise, 758, "T"},
    {NodeType::kStatistics, 772, ""},
    {NodeType::kStatistics, 773, "", PortUse::kOutput},
    {NodeType::kStatistics, 774, "", PortUse::kOutput},
    {NodeType::kReduction, 1610, "X"},
    {NodeType::kReduction, 1611, "Y", PortUse::kOutput},
    {NodeType::kReshape, 2200, "X"},
    {NodeType::kReshape, 2201, "Y", PortUse::kOutput},
    {NodeType::kRandom, 2310, "Y", PortUse::kOutput},
    {NodeType::kRandom, 2311, "seedTensor"},
    {NodeType::kRandom, 2313, "offset"},
    {NodeType::kBandMask, 3000, "X"},
    {NodeType::kBandMask, 3001, "", PortUse::kLengths},
    {NodeType::kBandMask, 3002, "", PortUse::kLengths},
    {NodeType::kBandMask, 3003, ""},
    {NodeType::kBandMask, 3004, ""},
    {NodeType::kBandMask, 3005, "B"},
    {NodeType::kBandMask, 3006, "Y", PortUse::kOutput},

    {NodeType::kProduct, 1520, "matA"},
    {NodeType::kProduct, 1521, "matB"},
    {NodeType::kProduct, 1522, "matC", PortUse::kOutput},
    {NodeType::kProduct, 1525, "mOverride", PortUse::kLengths},
    {NodeType::kProduct, 1526, "nOverride", PortUse::kLengths},
    {NodeType::kProduct, 1527, "kOverride", PortUse::kLengths},

    // The mean and the inverse variance are written only in training, but are always safe to read.
    {NodeType::kNormalisation, 2002, "X"},
    {NodeType::kNormalisation, 2003, "Mean", PortUse::kOutput},
    {NodeType::kNormalisation, 2004, "InvVariance", PortUse::kOutput},
    {NodeType::kNormalisation, 2005, "Scale"},
    {NodeType::kNormalisation, 2006, "Bias"},
    {NodeType::kNormalisation, 2007, "epsilonDesc"},
    {NodeType::kNormalisation, 2008, "expAvgFactor"},
    {NodeType::kNormalisation, 2009, "InRunningMean"},
    {NodeType::kNormalisation, 2010, "InRunningVar"},
    {NodeType::kNormalisation, 2011, "OutRunningMean", PortUse::kOutput},
    {NodeType::kNormalisation, 2012, "OutRunningVar", PortUse::kOutput},
    {NodeType::kNormalisation, 2013, "Y", PortUse::kOutput},
    {NodeType::kNormalisationGradient, 2101, "X"},
    {NodeType::kNormalisationGradient, 2102, "Mean"},
    {NodeType::kNormalisationGradient, 2103, "InvVariance"},
    {NodeType::kNormalisationGradient, 2104, "DY"},
    {NodeType::kNormalisationGradient, 2105, "Scale"},
    {NodeType::kNormalisationGradient, 2106, "epsilonDesc"},
    {NodeType::kNormalisationGradient, 2107, "DScale", PortUse::kOutput},
    {NodeType::kNormalisationGradient, 2108, "DBias", PortUse::kOutput},
    {NodeType::kNormalisationGradient, 2109, "DX", PortUse::kOutput},

    {NodeType::kAttention, 2800, "Q"},
    {NodeType::kAttention, 2801, "K"},
    {NodeType::kAttention, 2802, "V"},
    {NodeType::kAttention, 2803, "O", PortUse::kOutput},
    {NodeType::kAttention, 2804, "stats", PortUse::kOutput},
    {NodeType::kAttention, 2805, "scale"},
    {NodeType::kAttention, 2809, "seqLenQ", PortUse::kLengths},
    {NodeType::kAttention, 2810, "seqLenKV", PortUse::kLengths},
    {NodeType::kAttentionGradient, 2851, ""},
    {NodeType::kAttentionGradient, 2852, ""},
    {NodeType::kAttentionGradient, 2853, ""},
    {NodeType::kAttentionGradient, 2854, ""},
    {NodeType::kAttentionGradient, 2855, ""},
    {NodeType::kAttentionGradient, 2856, ""},
    {NodeType::kAttentionGradient, 2857, "", PortUse::kLengths},
    {NodeType::kAttentionGradient, 2858, "", PortUse::kLengths},
    {NodeType::kAttentionGradient, 2859, "", PortUse::kOutput},
    {NodeType::kAttentionGradient, 2860, "", PortUse::kOutput},
    {NodeType::kAttentionGradient, 2861, "", PortUse::kOutput},
    {NodeType::kAttentionGradient, 2862, ""}};
// clang-format on

}  // namespace tfguard
