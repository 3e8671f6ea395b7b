#include "forensics/knowledge/hazards.h"

#include "base/text.h"

namespace tfguard {
namespace {

// The first row that matches counts. Names are in lower case, and have only letters and digits.
constexpr std::pair<Hazard, std::string_view> kHazards[] = {
    {Hazard::kLog,
     "log log2 log10 log1p xlogy xlog1py kldiv lgamma digamma logdet binarycrossentropy"},
    {Hazard::kRoot,
     "sqrt rsqrt norm *vectornorm euclideannorm std *dist pairwisedistance hypot atan2 angle"},
    {Hazard::kPower, "pow"},
    {Hazard::kDivision,
     "*div truedivide divide reciprocal inv inverse *invex matrixinverse *mod remainder"},
    {Hazard::kExponential, "exp exp2 expm1 sinh cosh"},
    {Hazard::kDomain, "acos asin atanh arccos arcsin erfinv logit"},
    {Hazard::kMask,
     "maskedfill fill full fulllike where select* const *softmax *attention* indexput"},
    {Hazard::kEmptyMean, "mean var *crossentropy* nllloss*"},
    {Hazard::kAlignment, "*ctcloss*"},
    {Hazard::kOverflow,
     "*mul* *mm linear conv* *conv2d* add* sub sum prod cumsum cumprod square* mseloss l2loss "
     "biasadd einsum to cast copy"}};

}  // namespace

bool is_pytorchs(const CallSite& site) {
  return matches_any("aten::* *Backward *Backward0 *Backward1", site.op);
}

Hazard hazard_of(std::string_view op_type) {
  std::string name = letters_and_digits(op_type);
  for (const std::string_view start : {"aten", "foreach", "mklnative", "mkl"}) {
    if (name.starts_with(start)) name.erase(0, start.size());
  }
  // Forward, it fails for a single value. Backward, it fails for equal ones, as a root does.
  if (name == "std") return Hazard::kEmptyMean;
  name.resize(std::min({name.size(), name.find("backward"), name.find("grad")}));
  for (const auto& [hazard, names] : kHazards) {
    if (matches_any(names, name)) return hazard;
  }
  return Hazard::kOther;
}

}  // namespace tfguard
