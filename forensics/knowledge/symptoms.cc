#include "forensics/knowledge/symptoms.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "forensics/knowledge/pins.h"
#include "forensics/knowledge/status.h"
#include "forensics/knowledge/symptom_table.h"

namespace tfguard {
namespace {

using enum Id;

KnownMessage about(const std::string& name, const char* meaning, std::initializer_list<Id> ids) {
  KnownMessage message{name, meaning, {}};
  for (const Id id : ids) message.causes.emplace_back(name_of(id));
  return message;
}

KnownMessage failed_start_named(const std::string& name, const std::string& letters) {
  const char* meaning = "CUDA could not start.";
  if (has_any(letters, {"stub"})) return about(name, meaning, {kDriverStub});
  if (has_any(letters, {"mismatch", "compat"})) return about(name, meaning, {kDriverMismatch});
  if (has_any(letters, {"insufficient"}))
    return about(name, meaning, {kDriverTooOld, kDriverMissing, kDriverStub});
  if (has_any(letters, {"nodevice"}))
    return about(name, meaning, {kGpuHidden, kDriverMissing, kDriverMismatch});
  return about(name, meaning, {kCudaAfterFork, kCallFailed});
}

KnownMessage about_status(const NamedStatus& status) {
  const std::string& name = status.name;
  switch (status.meaning) {
    case Meaning::kAnswer:
      return about(name, "This status is an answer to a question, and not a failure.", {});
    case Meaning::kNoStart:
      return failed_start_named(name, letters_and_digits(name));
    case Meaning::kOutOfMemory:
      return about(name, "The library could not allocate memory.", {kGpuMemory});
    case Meaning::kFault:
      if (is_hardware_fault(name))
        return about(name, "The GPU's hardware has failed.", {kGpuHardware});
      return about(name,
                   "An earlier kernel has faulted. The call that reports this is rarely the cause.",
                   {kGpuFault});
    case Meaning::kNoCode:
      return about(name, "There is no code that this GPU can run.", {kGpuUnsupported});
    case Meaning::kPtxTooNew:
      return about(name, "The driver is too old to compile this GPU code.", {kDriverTooOld});
    case Meaning::kBusy:
      return about(name, "The GPU does not admit this process.", {kGpuBusy});
    case Meaning::kLaunchTooLarge:
      return about(name, "A kernel needs more registers or threads than this GPU has.",
                   {kCallFailed});
    case Meaning::kNotSupported:
      return about(name, "The library does not support this type or shape, at least on this GPU.",
                   {kCallFailed, kGpuUnsupported});
    case Meaning::kBadArgument:
      return about(name, "The library refused an argument of the call.",
                   {kCallFailed, kLibraryMixed});
    default:
      if (has_any(name, {"PTX", "Ptx"}))
        return about(name, "The driver could not compile the GPU code.",
                     {kGpuUnsupported, kDriverTooOld});
      if (!name.starts_with("CUBLAS") && !name.starts_with("CUDNN"))
        return about(name, "A call failed. The status alone does not say why.", {kCallFailed});
      return about(name, "A call failed. The status alone does not say why.",
                   {kGpuMemory, kGpuUnsupported, kGpuFault, kLibraryMixed, kCallFailed});
  }
}

// The letters and digits of a message. What one symptom has matched, no later one can.
class Letters {
 public:
  explicit Letters(std::string_view text) : letters_(letters_and_digits(text)) {
    const auto is_letter = [](char c) { return !letters_and_digits({&c, 1}).empty(); };
    for (size_t i = 0; i < text.size(); ++i) {
      const char next = i + 1 < text.size() ? text[i + 1] : ' ';
      if (is_letter(text[i])) ends_name_.push_back(!is_letter(next));
    }
  }

  const std::string& text() const { return letters_; }

  // A name in quotes must match whole, so that 'imp' is not found in 'importlib'.
  bool take(std::string_view wording) {
    constexpr size_t kLongestGap = 200;
    const size_t gap = std::min(wording.find("..."), wording.size());
    const std::string start = letters_and_digits(wording.substr(0, gap));
    const std::string end = letters_and_digits(wording.substr(gap));
    bool is_found = false;
    for (size_t at = 0; (at = letters_.find(start, at)) != std::string::npos; ++at) {
      const size_t after = at + start.size();
      const size_t skipped = std::string_view(letters_).substr(after, kLongestGap).find(end);
      if (skipped == std::string::npos) continue;
      if (wording.ends_with('\'') && !ends_name_[after + skipped + end.size() - 1]) continue;
      letters_.replace(at, start.size(), start.size(), ' ');
      is_found = true;
    }
    return is_found;
  }

 private:
  std::string letters_;
  std::vector<bool> ends_name_;
};

std::vector<std::string> wordings_of(const Symptom& symptom) {
  std::vector<std::string> all;
  for (const std::string& wording : split(symptom.wordings, "|")) {
    const size_t open = wording.find("'{");
    const size_t close = wording.find("}'");
    if (close == std::string::npos) {
      all.push_back(wording);
      continue;
    }
    for (const std::string& name : split(wording.substr(open + 2, close - open - 2), " "))
      all.push_back(std::string(wording).replace(open + 1, close - open, name));
  }
  return all;
}

std::vector<KnownMessage> symptoms_in(Letters letters) {
  std::vector<KnownMessage> found;
  for (const Symptom& symptom : all_symptoms()) {
    for (const std::string& wording : wordings_of(symptom)) {
      if (letters.take(wording) && (found.empty() || found.back().symptom != &symptom))
        found.push_back(
            {wording, std::string(symptom.meaning), split(symptom.causes, " "), &symptom});
    }
  }
  // TensorFlow reports a lack of either memory in the same words.
  if (std::ranges::count(found, symptom_named("host-memory"), &KnownMessage::symptom) != 0)
    std::erase_if(found, [](const auto& one) { return one.symptom->topic == Topic::kGpuMemory; });
  return found;
}

std::vector<KnownMessage> statuses_in(std::string_view pasted, const std::string& letters) {
  std::vector<NamedStatus> found = all_statuses();
  std::erase_if(found, [&](const NamedStatus& one) {
    return !has_any(letters, {letters_and_digits(one.name)});
  });
  // The driver and cudart spell some statuses with the same letters, and one name can start
  // another.
  std::ranges::stable_sort(found, std::greater(), [&](const NamedStatus& one) {
    return std::pair(letters_and_digits(one.name).size(), has_any(pasted, {one.name}));
  });
  std::vector<KnownMessage> distinct;
  for (const NamedStatus& status : found) {
    const auto holds_it = [&](const KnownMessage& longer) {
      return has_any(letters_and_digits(longer.text), {letters_and_digits(status.name)});
    };
    if (std::ranges::none_of(distinct, holds_it)) distinct.push_back(about_status(status));
  }
  return distinct;
}

}  // namespace

const Symptom* symptom_named(std::string_view key) {
  const auto found = std::ranges::find(all_symptoms(), key, &Symptom::key);
  return found == all_symptoms().end() ? nullptr : &*found;
}

const Symptom* symptom_of_status(std::string_view name) {
  const auto found = std::ranges::find_if(
      all_symptoms(), [&](const Symptom& one) { return one.wordings.starts_with(name); });
  return found == all_symptoms().end() ? nullptr : &*found;
}

std::vector<KnownMessage> known_messages_in(std::string_view pasted) {
  const Letters letters(pasted);
  std::vector<KnownMessage> found = symptoms_in(letters);
  for (KnownMessage& status : statuses_in(pasted, letters.text())) {
    if (std::ranges::count(found, status.text, &KnownMessage::text) == 0)
      found.push_back(std::move(status));
  }
  std::stable_partition(found.begin(), found.end(),
                        [](const KnownMessage& one) { return !one.causes.empty(); });
  return found;
}

Topic topic_of(std::string_view exception_type, std::string_view message) {
  std::optional<Topic> listed;
  for (const KnownMessage& known : symptoms_in(Letters(message))) {
    if (!listed) listed = known.symptom->topic;
  }
  if (listed == Topic::kPackages || !pin_symptoms_in(message).empty()) return Topic::kPackages;
  if (exception_type == "ImportError" ||
      has_any(message, {"shared object", "' not found (required by", ": undefined symbol"}))
    return Topic::kLoading;
  if (listed) return *listed;
  if (has_any(message, {"libdevice", "ptxas"})) return Topic::kXlaTools;
  if (has_any(exception_type, {"ResourceExhaustedError", "OutOfMemoryError"}))
    return Topic::kGpuMemory;
  if (has_any(exception_type, {"NotFoundError", "KeyError", "PermissionError"}) &&
      !has_any(message, {"algorithm"}))
    return Topic::kOther;
  // Only whole words count. A path can hold any word, and so can the frames that TensorFlow quotes.
  std::vector<std::string> words;
  for (const std::string& line : split(lower_case(std::string(message)), "\n")) {
    if (has_any(line, {"file \""})) continue;
    for (const std::string& token : split(line, " \t")) {
      if (has_any(token, {"/"})) continue;
      for (std::string& word : split(token, ",.:;!?()[]{}'\"`=_-"))
        words.push_back(std::move(word));
    }
  }
  const auto says = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  if (says({"nan", "nans", "inf", "infinity", "finite", "nonfinite", "diverged"}) ||
      has_any(exception_type, {"NanLoss", "NaN", "NanError", "NonFinite", "FloatingPointError"}))
    return Topic::kBadValue;
  // Those types also wrap what the job's own Python raised in a generator or a callback.
  const bool is_from_callback = has_any(message, {"Traceback (most recent call last)"});
  const bool is_gpu =
      says({"blas", "cublas", "cublaslt", "cuda", "cudnn", "cufft", "cusolver", "dnn", "fft", "gpu",
            "gpus", "nccl", "nvidia", "ptx"}) ||
      (has_any(exception_type, {"InternalError", "UnknownError", "XlaRuntimeError"}) &&
       !is_from_callback) ||
      has_any(message, {"/device:GPU", "cudaGet", "cuInit", "No algorithm worked"});
  return is_gpu ? Topic::kGpu : Topic::kOther;
}

Symptoms symptoms_of(const UncaughtException& exception) {
  const std::string& message = exception.message;
  const bool lacks_package = message.starts_with("No module named") && !has_any(message, {"."});
  Symptoms symptoms{
      lacks_package || has_any(message, {"shared object", "' not found (required by"}),
      pin_symptoms_in(message)};
  for (const KnownMessage& known : symptoms_in(Letters(exception.type + ": " + message)))
    symptoms.known.emplace_back(known.symptom->key);
  // These two messages are too general for `explain`, but a probe can read the package.
  if (message.starts_with("module '") || (message.starts_with("No module named") && !lacks_package))
    symptoms.known.emplace_back("missing-name");
  if (exception.imports.empty() && exception.topic != Topic::kPackages &&
      exception.topic != Topic::kLoading)
    return symptoms;
  std::string words = normalized_package_name(message);
  std::ranges::replace_if(
      words,
      [](char c) {
        return c != '-' && letters_and_digits({&c, 1}).empty();
      },
      ' ');
  symptoms.names = split(words, " ");
  std::erase(symptoms.names, "");
  return symptoms;
}

}  // namespace tfguard
