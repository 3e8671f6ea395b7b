// At -Os, fmt calls ceil on a decimal exponent. This keeps libm out of every process.

extern "C" double ceil(double value) noexcept {
  const auto whole = static_cast<double>(static_cast<long>(value));
  return whole < value ? whole + 1 : whole;
}
