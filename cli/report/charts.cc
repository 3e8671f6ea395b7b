#include "cli/report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tfguard {

Html bad_output_chart(const Facts& facts) {
  const Histogram& bad = facts.activity.bad_outputs;
  const uint32_t most =
      bad.counts.empty() ? 0 : *std::max_element(bad.counts.begin(), bad.counts.end());
  if (most == 0) return {};
  const double span = static_cast<double>(bad.span_ns) / 1e9;
  Html bars;
  for (size_t i = 0; i < bad.counts.size(); ++i) {
    if (bad.counts[i] == 0) continue;
    const double height = std::max(100.0 * bad.counts[i] / most, 2.0);
    bars += Html::of("<rect x={} y={} width=8 height={}><title>{} from {} s on</title></rect>",
                     10 * i + 1, 100 - height, height, bad.counts[i],
                     fmt::format("{:.4g}", span * static_cast<double>(i)));
  }
  return Html::of(
      "<p class=faint>The tallest bar stands for {} within {} s.</p><svg role=img aria-label=\"Bad "
      "outputs "
      "over time\" viewBox=\"0 0 {} 100\" "
      "preserveAspectRatio=none>{}</svg><div class=\"axis faint\"><span>0 s</span><span>{} "
      "s</span></div>",
      counted(most, "bad output"), fmt::format("{:.4g}", span), 10 * bad.counts.size(), bars,
      fmt::format("{:.4g}", span * static_cast<double>(bad.counts.size())));
}

// A loss that diverges spans many powers of ten, so the scale is logarithmic away from 0.
Html loss_chart(const std::vector<Reading>& readings) {
  if (readings.size() < 2) return {};
  const auto [lowest, highest] =
      std::ranges::minmax_element(readings.begin(), readings.end() - 1, {}, &Reading::value);
  const double floor = std::asinh(lowest->value);
  const double range = std::max(std::asinh(highest->value) - floor, 1e-9);
  Html bars;
  for (size_t i = 0; i < readings.size(); ++i) {
    const auto [step, value] = readings[i];
    const bool is_bad = !std::isfinite(value);
    const double height = is_bad ? 100 : 10 + 80 * (std::asinh(value) - floor) / range;
    bars +=
        Html::of("<rect class={} x={} y={} width=8 height={}><title>{} in step {}</title></rect>",
                 is_bad ? "bad" : "finite", 10 * i + 1, fmt::format("{:.1f}", 100 - height),
                 fmt::format("{:.1f}", height), fmt::format("{:.4g}", value), step);
  }
  return Html::of(
      "<p class=faint>From {} to {}. The last bar is the first that is not finite.</p><svg "
      "role=img "
      "aria-label=\"The loss at its last reads\" viewBox=\"0 0 {} 100\" "
      "preserveAspectRatio=none>{}</svg>"
      "<div class=\"axis faint\"><span>step {}</span><span>step {}</span></div>",
      fmt::format("{:.4g}", lowest->value), fmt::format("{:.4g}", highest->value),
      10 * readings.size(), bars, readings.front().step, readings.back().step);
}

}  // namespace tfguard
