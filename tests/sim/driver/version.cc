namespace sim {
extern const int kDriverVersion;
const int kDriverVersion = SIM_VERSION;
}  // namespace sim
