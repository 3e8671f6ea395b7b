// Which NaN in a scalar is a broken loss, and which is a mere metric.
#include <cmath>

#include "forensics/knowledge/hazards.h"
#include "tests/support/rules_test.h"

namespace tfguard::test {
namespace {

class Values : public Rules {
 protected:
  Values() { use_framework(FrameworkName::kTensorFlow, "2.6.2"); }

  // The values are those of the steps from 41 on.
  BadScalar& read(const std::vector<double>& values, Sequel sequel) {
    BadScalar scalar{.sequel = sequel, .is_final = true};
    for (const double value : values)
      scalar.readings.push_back({static_cast<uint32_t>(41 + scalar.readings.size()), value});
    if (values.size() > 1) scalar.last_finite_step = scalar.readings.end()[-2].step;
    facts.add(scalar);
    return facts.bad_scalars.front();
  }
};

TEST_F(Values, WhatBecameOfTheTrainingSetsTheSeverity) {
  using enum Gradients;
  const std::vector<double> broke = {0.5, NAN};
  const std::vector<double> never = {NAN};
  const std::tuple<std::vector<double>, Sequel, const char*> cases[] = {
      {broke, {1, true, false, false, false, kUnknown}, "error"},  // The job stops at once.
      {broke, {3, true, true, true, false, kUnknown}, "error"},
      {never, {3, true, true, true, false, kBad}, "error"},  // An accuracy goes on beside it.
      {never, {3, true, true, true, false, kClean}, "note"},
      {broke, {3, true, true, true, true, kClean}, "note"},
      {broke, {3, true, true, true, false, kClean}, "warning"},
      {never, {1, true, true, true, false, kUnknown}, "note"},  // A metric after the last step.
      {broke, {0, true, true, true, false, kUnknown}, "note"},
      {broke, {0, true, false, false, false, kUnknown}, "warning"},  // The only scalar recovers.
      {never, {1, false, false, false, false, kUnknown}, "note"}};
  for (const auto& [values, sequel, severity] : cases) {
    read(values, sequel);
    EXPECT_THAT(found(), ElementsAre(std::string(severity) + " nonfinite-loss"));
  }
}

TEST_F(Values, TheRerunStartsShortlyBeforeTheLastFiniteValue) {
  read({0.5, 40, 3e9, INFINITY}, {3, true});
  EXPECT_THAT(steps(), ElementsAre("export TFGUARD_OPS=36"));
  EXPECT_EQ(findings().front().evidence["diverged"], true);
  read({0.5, 40, 3, NAN}, {3, true}).compiler = Compiler::kTorchCompile;
  EXPECT_THAT(steps(), ElementsAre("export TFGUARD_OPS=36 TORCHDYNAMO_DISABLE=1"));
  EXPECT_EQ(findings().front().evidence["diverged"], false);
}

TEST_F(Values, ACutCommandIsNotOfferedForPasting) {
  read({0.5, NAN}, {3, true});
  facts.process.environment["LD_PRELOAD"] = "libtfguard.so";
  facts.process.command = {"python", "train.py"};
  EXPECT_THAT(steps(), ElementsAre(EndsWith(" python train.py")));
  facts.process.is_command_cut = true;
  EXPECT_THAT(steps(), ElementsAre(StartsWith("export TFGUARD_OPS=")));
}

TEST_F(Values, AnOpTakesThePlaceOfTheProductsThatItsNanHasReached) {
  add_gemm(nan_with(Verdict::kBadA));
  Birth birth{.site = {}, .hazard = Hazard::kRoot, .counts = {1, 1}};
  birth.site.op = "SqrtBackward0";
  read({0.5, NAN}, {3, true}).lineage = Lineage{birth};
  EXPECT_THAT(found(), ElementsAre("error nonfinite-output", StartsWith("error nonfinite-loss")));
  EXPECT_THAT(steps(), ElementsAre(HasSubstr("clamp(min=1e-12).sqrt()")));
}

TEST(Hazards, AnOpHasTheSameOneInEachFrameworkAndDirection) {
  for (const char* op : {"Sqrt", "SqrtGrad", "aten::sqrt_", "SqrtBackward0", "aten::_foreach_sqrt"})
    EXPECT_EQ(hazard_of(op), Hazard::kRoot) << op;
  EXPECT_EQ(hazard_of("aten::log_softmax"), Hazard::kMask);
  EXPECT_EQ(hazard_of("MyOwnOp"), Hazard::kOther);
}

}  // namespace
}  // namespace tfguard::test
