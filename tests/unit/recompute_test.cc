// The recomputation in the PTX that ships, against libraries that round in every way allowed.

#include <cmath>
#include <random>
#include <span>

#include "kernels/error_bound.h"
#include "tests/support/bench.h"

namespace tfguard::test {
namespace {

using Value = std::complex<double>;

struct Format {
  int digits;
  double smallest;
  double largest;
};

// By Precision.
constexpr Format kFormats[] = {{},
                               {11, 0x1p-14, 65504},
                               {8, 0x1p-126, 3.39e38},
                               {11, 0x1p-126, 3.401e38},
                               {24, 0x1p-126, 3.4028235e38},
                               {53, 0x1p-1022, 1.7976931348623157e308}};

// How one library computes. Nothing here is shared with the bound.
struct Habits {
  bool truncates = false;
  bool flushes = false;
  bool scales_first = false;
  enum { kForwards, kBackwards, kPairwise, kTensorCore } order = kForwards;
  int64_t slices = 1;
  bool rounds_before_bias = false;

  double rounded(long double x, Precision precision) const {
    const Format& format = kFormats[static_cast<int>(precision)];
    if (x == 0 || !std::isfinite(x)) return static_cast<double>(x);
    // No GPU flushes the subnormal numbers of fp16.
    if (flushes && precision != Precision::kF16 && std::abs(x) < format.smallest) return 0;
    const long double unit =
        std::scalbn(1.0L, std::max(std::ilogb(x), std::ilogb(format.smallest)) + 1 - format.digits);
    const long double y = (truncates ? std::trunc(x / unit) : std::nearbyint(x / unit)) * unit;
    return std::abs(y) > format.largest ? std::copysign(INFINITY, static_cast<double>(x))
                                        : static_cast<double>(y);
  }

  double sum(std::span<const long double> terms, Precision precision) const {
    if (order == kPairwise && terms.size() > 2) {
      const size_t half = terms.size() / 2;
      return rounded(static_cast<long double>(sum(terms.first(half), precision)) +
                         sum(terms.subspan(half), precision),
                     precision);
    }
    double total = 0;
    const size_t step = order == kTensorCore ? 4 : 1;
    for (size_t i = 0; i < terms.size(); i += step) {
      const auto block = terms.subspan(order == kBackwards ? terms.size() - 1 - i : i,
                                       std::min(step, terms.size() - i));
      total = rounded(order == kTensorCore
                          ? aligned_sum(total, block, precision)
                          : total + static_cast<long double>(rounded(block[0], precision)),
                      precision);
    }
    return total;
  }

  // Each term loses the digits below those of the largest.
  static long double aligned_sum(long double total, std::span<const long double> block,
                                 Precision precision) {
    long double largest = std::abs(total);
    for (const long double term : block) largest = std::max(largest, std::abs(term));
    if (largest == 0 || !std::isfinite(largest)) return total + block[0];
    const long double unit =
        std::scalbn(1.0L, std::ilogb(largest) + 1 - kFormats[static_cast<int>(precision)].digits);
    total = std::trunc(total / unit) * unit;
    for (const long double term : block) total += std::trunc(term / unit) * unit;
    return total;
  }
};

class Product {
 public:
  Product(Bench& bench, ElementType inputs, ElementType output, Arithmetic arithmetic,
          std::array<int64_t, 4> sizes, unsigned seed)
      : random(seed), bench_(bench) {
    std::tie(gemm.m, gemm.n, gemm.k, gemm.batch) = std::tuple_cat(sizes);
    gemm.arithmetic = arithmetic;
    gemm.scalars = {is_complex(output) ? ElementType::kComplex64 : ElementType::kF64, {1, 0}, {}};
    gemm.a = operand(inputs, static_cast<Transpose>(random() % 3), gemm.m, gemm.k, true);
    gemm.b = operand(inputs, static_cast<Transpose>(random() % 3), gemm.k, gemm.n, true);
    gemm.c = operand(output, Transpose::kNone, gemm.m, gemm.n, false);
  }

  template <class Make>
  void fill(const Operand& x, int64_t rows, int64_t columns, Make make) {
    for (int64_t entry = 0; entry < gemm.batch; ++entry) {
      for (int64_t i = 0; i < rows * columns; ++i)
        sim::write_number(at(x, entry, i % rows, i / rows), cuda_type(x),
                          make(entry, i % rows, i / rows));
    }
  }

  void fill_inputs(double low = -1, double high = 1) {
    const auto make = [&](auto...) { return Value(uniform(low, high), uniform(low, high)); };
    fill(gemm.a, gemm.m, gemm.k, make);
    fill(gemm.b, gemm.k, gemm.n, make);
  }

  void add_bias(double size, bool has_relu) {
    gemm.bias = {next_address_, gemm.c.type, Transpose::kNone, gemm.m, gemm.m};
    gemm.has_relu = has_relu;
    fill(gemm.bias, gemm.m, 1, [&](auto...) { return uniform(-size, size); });
  }

  // Writes the output as such a library would.
  void compute(const Habits& habits = {}) {
    fill(gemm.c, gemm.m, gemm.n, [&](int64_t entry, int64_t row, int64_t column) {
      return element(habits, entry, row, column);
    });
  }

  BadValues check(uint64_t turn = 0) { return bench_.check(plan_check(gemm, turn)); }
  double uniform(double low, double high) {
    return low + (high - low) * std::generate_canonical<double, 53>(random);
  }

  std::byte* at(const Operand& x, int64_t entry, int64_t row, int64_t column) {
    if ((x.transpose != Transpose::kNone) != x.is_row_major) std::swap(row, column);
    return bench_.resolve(
        x.address + (entry * x.stride + column * x.leading_dimension + row) * element_bytes(x.type),
        1);
  }

  Value read(const Operand& x, int64_t entry, int64_t row, int64_t column) {
    return sim::read_number(at(x, entry, row, column), cuda_type(x));
  }

  Gemm gemm;
  std::mt19937_64 random;

 private:
  static cudaDataType cuda_type(const Operand& x) {
    return kTypes[static_cast<int>(x.type) - 1].cuda_type;
  }

  Operand operand(ElementType type, Transpose transpose, int64_t rows, int64_t columns,
                  bool may_be_shared) {
    const bool is_row_major = random() % 4 == 0;
    if ((transpose != Transpose::kNone) != is_row_major) std::swap(rows, columns);
    const int64_t step = rows + static_cast<int64_t>(random() % 2);
    const Operand x{next_address_,
                    type,
                    transpose,
                    step,
                    may_be_shared && random() % 4 == 0 ? 0 : step * columns,
                    is_row_major};
    next_address_ += (step * columns * gemm.batch + 1) * 16;
    return x;
  }

  Value element(const Habits& habits, int64_t entry, int64_t row, int64_t column) {
    const Precision sums = gemm.arithmetic.sums;
    const Precision output = precision_of(gemm.c.type);
    const Value alpha(gemm.scalars.alpha.real, gemm.scalars.alpha.imaginary);
    const auto round = [&](Value x, Precision precision) {
      return Value(habits.rounded(x.real(), precision), habits.rounded(x.imag(), precision));
    };
    const auto input = [&](const Operand& x, int64_t i, int64_t j) {
      const Value value = read(x, entry, i, j);
      return round(x.transpose == Transpose::kConjugate ? std::conj(value) : value,
                   gemm.arithmetic.inputs);
    };
    Value total;
    for (int64_t slice = 0; slice < habits.slices; ++slice) {
      std::vector<long double> reals;
      std::vector<long double> imaginaries;
      for (int64_t i = slice * gemm.k / habits.slices; i < (slice + 1) * gemm.k / habits.slices;
           ++i) {
        const std::complex<long double> a = habits.scales_first
                                                ? round(alpha * input(gemm.a, row, i), sums)
                                                : input(gemm.a, row, i);
        const std::complex<long double> b = input(gemm.b, i, column);
        reals.push_back(a.real() * b.real());
        if (!is_complex(gemm.c.type)) continue;
        reals.push_back(-a.imag() * b.imag());
        imaginaries.insert(imaginaries.end(), {a.real() * b.imag(), a.imag() * b.real()});
      }
      const Value part(habits.sum(reals, sums), habits.sum(imaginaries, sums));
      const Precision kept = gemm.arithmetic.rounds_partial_sums ? output : sums;
      total =
          round(total + round(habits.scales_first ? part : round(alpha * part, sums), kept), kept);
    }
    if (gemm.bias.address == 0) return round(total, output);
    const Value bias = read(gemm.bias, entry, row, 0);
    total = round(round((habits.rounds_before_bias ? round(total, output) : total) + bias, sums),
                  output);
    return gemm.has_relu && total.real() < 0 ? 0 : total;
  }

  Bench& bench_;
  uint64_t next_address_ = Bench::kOutput;
};

struct Mode {
  ElementType inputs;
  ElementType output;
  Arithmetic arithmetic;
};

using enum ElementType;
constexpr Arithmetic kSingle = {Precision::kF32, Precision::kF32};
constexpr Mode kModes[] = {{kF32, kF32, kSingle},
                           {kF32, kF32, {Precision::kTf32, Precision::kF32}},
                           {kF16, kF16, {Precision::kF16, Precision::kF32}},
                           {kF32, kF32, {Precision::kF16, Precision::kF32}},
                           {kF32, kF32, {Precision::kBf16, Precision::kF32}},
                           {kF16, kF16, {Precision::kF16, Precision::kF16}},
                           {kF16, kF16, {Precision::kF16, Precision::kF32, false}},
                           {kF16, kF32, {Precision::kF16, Precision::kF32}},
                           {kBf16, kBf16, {Precision::kBf16, Precision::kF32}},
                           {kBf16, kBf16, {Precision::kBf16, Precision::kF32, false}},
                           {kBf16, kF32, {Precision::kBf16, Precision::kF32}},
                           {kF64, kF64, {Precision::kF64, Precision::kF64}},
                           {kComplex32, kComplex32, kSingle},
                           {kComplex32, kComplex32, {Precision::kTf32, Precision::kF32}},
                           {kComplex64, kComplex64, {Precision::kF64, Precision::kF64}}};

void fill_awkwardly(Product& p) {
  const Gemm& gemm = p.gemm;
  const Format& format = kFormats[static_cast<int>(gemm.arithmetic.inputs)];
  const auto both = [&](auto make) {
    p.fill(gemm.a, gemm.m, gemm.k, [&](auto...) { return Value(make(), make()); });
    p.fill(gemm.b, gemm.k, gemm.n, [&](auto...) { return Value(make(), make()); });
  };
  switch (p.random() % 7) {
    case 0:
      return p.fill_inputs(0.5, 1);  // Every truncation pulls the same way.
    case 1:
      return p.fill_inputs(-std::sqrt(format.largest) / 4, std::sqrt(format.largest) / 4);
    case 2:
      return p.fill_inputs(0, 4 * std::sqrt(format.smallest));
    case 3:
      return both([&] {
        return std::pow(p.random() % 2 ? format.largest : format.smallest,
                        p.uniform(0, p.random() % 8 ? 0.45 : 1.02));
      });
    case 4:
      return both([&] { return std::nextafter(1 + std::scalbn(0.99, 1 - format.digits), 0); });
    case 5:  // Heavy cancellation.
      p.fill_inputs(100, 100.1);
      return p.fill(gemm.b, gemm.k, gemm.n,
                    [&](int64_t, int64_t i, int64_t) { return Value(i < gemm.k / 2 ? 1 : -1); });
    default:
      return p.fill_inputs();
  }
}

class Sweep : public testing::TestWithParam<unsigned> {};

TEST_P(Sweep, NoCorrectProductIsCalledWrongAndNoOverflowTheLibrarys) {
  Bench bench(64 << 20);
  int compared = 0;
  for (unsigned seed = GetParam(); seed < GetParam() + 5000; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
    const Mode& mode = kModes[seed % std::size(kModes)];
    const int64_t k = seed % 199 == 0 ? 65536 >> random() % 3 : up_to(int64_t{1} << up_to(9));
    Product p(bench, mode.inputs, mode.output, mode.arithmetic,
              {k > 512 ? 1 : up_to(2), k > 512 ? 1 : up_to(2), k, k > 512 ? 1 : up_to(2)}, seed);
    const double alphas[] = {1, 1, -0.125, 3, 1000, 0.001};
    p.gemm.scalars.alpha = {alphas[random() % 6],
                            is_complex(mode.output) && random() % 2 ? 0.5 : 0};
    fill_awkwardly(p);
    if (!is_complex(mode.output) && !p.gemm.c.is_row_major && random() % 3 == 0)
      p.add_bias(std::pow(10, p.uniform(-6, 4)), random() % 2 == 0);
    p.compute({random() % 2 == 0, random() % 2 == 0, random() % 4 == 0,
               static_cast<decltype(Habits::order)>(random() % 4),
               random() % 2 ? 1 : std::min(k, up_to(k / 8 + 8)), random() % 2 == 0});
    const BadValues result = p.check();
    ASSERT_EQ(result.wrong_samples, 0) << "seed " << seed << ": " << result.first_wrong.found.real
                                       << " for " << result.first_wrong.expected.real;
    ASSERT_TRUE(result.counts.total == 0 || result.first_non_finite.verdict != Verdict::kLibrary)
        << "seed " << seed;
    compared += result.compared_samples != 0 ? 1 : 0;
  }
  std::printf("%d of 5000 products were compared\n", compared);
  EXPECT_GT(compared, 3500);
}

INSTANTIATE_TEST_SUITE_P(Recompute, Sweep, testing::Values(0, 5000, 10000));

TEST(Recompute, FindsAndPlacesOneWrongElementInEveryModeAndLayout) {
  Bench bench(1 << 20);
  for (unsigned seed = 0; seed < 280; ++seed) {
    const Mode& mode = kModes[seed % std::size(kModes)];
    Product p(bench, mode.inputs, mode.output, mode.arithmetic, {3, 2, 9, 2}, seed);
    p.fill_inputs(0.5, 1);
    p.compute();
    const Position place = {static_cast<int64_t>(seed % 2), static_cast<int64_t>(seed % 3),
                            static_cast<int64_t>(seed / 6 % 2)};
    std::memset(p.at(p.gemm.c, place.batch, place.row, place.column), 0,
                element_bytes(mode.output));
    const BadValues result = p.check();
    const Position found = position_of(result.first_wrong.index, p.gemm);
    ASSERT_EQ(std::tuple(result.compared_samples, result.wrong_samples, found.batch, found.row,
                         found.column),
              std::tuple(12, 1, place.batch, place.row, place.column))
        << seed;
  }
}

TEST(Recompute, ReadsNoInputThatMayBeInvalidOrOverwritten) {
  Bench bench(1 << 20);
  Product p(bench, kF32, kF32, kSingle, {4, 4, 4, 1}, 1);
  p.fill_inputs();
  bench.fill(p.gemm.c.address, 4, 0xff);
  const Gemm sound = p.gemm;
  const auto expect_unread = [&](const char* why) {
    const BadValues result = p.check();
    EXPECT_EQ(
        std::tuple(result.counts.nan, result.compared_samples, result.first_non_finite.verdict),
        std::tuple(1, 0, Verdict::kUnknown))
        << why;
    p.gemm = sound;
  };
  p.gemm.a.address = 8;
  p.gemm.scalars.alpha = {};
  expect_unread("alpha is 0");
  p.gemm.a.address = 8;
  p.gemm.scalars.alpha_address = p.gemm.scalars.beta_address = Bench::kPointers;
  expect_unread("alpha is 0 on the device");
  p.gemm.b.address = p.gemm.c.address + 8;
  expect_unread("in place");
  const uint64_t pointers[] = {sound.a.address, sound.c.address};
  std::memcpy(bench.resolve(Bench::kPointers, 16), pointers, 16);
  p.gemm.pointer_arrays = true;
  p.gemm.a.address = Bench::kPointers;
  p.gemm.b.address = p.gemm.c.address = Bench::kPointers + 8;
  expect_unread("in place, through pointers");
}

TEST(Recompute, ADeepProductIsSampledAtFewerCalls) {
  Bench bench(1 << 20);
  Product p(bench, kF32, kF32, kSingle, {1, 1, 3 * 4096, 1}, 1);
  p.fill_inputs(0, 1);
  p.compute();
  std::string turns;
  for (uint64_t turn = 0; turn < 9; ++turn) turns += std::to_string(p.check(turn).compared_samples);
  // One in each three, beginning with the first.
  EXPECT_THAT(turns, testing::MatchesRegex("100(100|010|001){2}"));
}

// Returns in how many calls an error in a share of the elements is caught.
int calls_caught(Product& p, double error, double share, int calls) {
  const Gemm& gemm = p.gemm;
  const size_t bytes = element_bytes(gemm.c.type) * gemm.c.stride * gemm.batch;
  std::byte* const output = p.at(gemm.c, 0, 0, 0);
  const std::vector<std::byte> right(output, output + bytes);
  int caught = 0;
  for (int call = 0; call < calls; ++call) {
    p.fill(gemm.c, gemm.m, gemm.n, [&](auto... place) {
      return p.read(gemm.c, place...) * (p.uniform(0, 1) < share ? 1 - error : 1);
    });
    caught += p.check(call).wrong_samples != 0 ? 1 : 0;
    std::copy(right.begin(), right.end(), output);
  }
  return caught;
}

constexpr Mode kHalfWithFullSums = {kF16, kF16, {Precision::kF16, Precision::kF32, false}};
constexpr Mode kBf16WithFullSums = {kBf16, kBf16, {Precision::kBf16, Precision::kF32, false}};

TEST(Recompute, CatchesAFivePercentErrorIn16BitsOnEveryCallIfSumsAreNotRounded) {
  Bench bench(4 << 20);
  for (const Mode& mode : {kHalfWithFullSums, kBf16WithFullSums}) {
    for (const bool has_bias : {false, true}) {
      Product p(bench, mode.inputs, mode.output, mode.arithmetic, {8, 8, 768, 2}, 3);
      ASSERT_FALSE(p.gemm.c.is_row_major);
      p.fill_inputs();
      if (has_bias) p.add_bias(1, true);
      p.compute();
      EXPECT_EQ(calls_caught(p, 0, 1, 5), 0);
      EXPECT_EQ(calls_caught(p, 0.05, 1, 30), 30);
    }
  }
}

// Prints the table in docs/reference/checks.md. ctest leaves it out.
TEST(Measure, DetectionRates) {
  constexpr int kCalls = 100;
  const std::pair<const char*, Mode> modes[] = {{"fp32", kModes[0]},
                                                {"TF32", kModes[1]},
                                                {"fp16", kModes[2]},
                                                {"fp16, full sums", kHalfWithFullSums},
                                                {"bf16, full sums", kBf16WithFullSums}};
  Bench bench(8 << 20);
  // One operand is as small as weights are, and then as small as gradients.
  for (const auto& [k, scale] : {std::pair(84L, 0.01), {768L, 0.01}, {768L, 0.0005}}) {
    for (const auto& [name, mode] : modes) {
      if (scale < 0.01 && mode.inputs != ElementType::kF16) continue;
      Product p(bench, mode.inputs, mode.output, mode.arithmetic, {16, 21, k, 6}, 7);
      p.fill_inputs();
      p.fill(p.gemm.b, k, p.gemm.n, [&, size = scale](auto...) { return size * p.uniform(-1, 1); });
      p.compute();
      std::printf("| %s | %ld | %g |", name, k, scale);
      for (const double error : {0.001, 0.01, 0.05, 1.0}) {
        const int caught = calls_caught(p, error, 1, kCalls);
        std::printf(" %d / %d / %d |", caught, calls_caught(p, error, 0.1, kCalls),
                    calls_caught(p, error, 0.01, kCalls));
        EXPECT_TRUE(error < 1 || k > 84 || caught == kCalls);
      }
      std::puts("");
    }
  }
}

}  // namespace
}  // namespace tfguard::test
