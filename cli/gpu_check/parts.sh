# shellcheck shell=bash
# The parts of scripts/gpu-check, and how each is judged. That script gives each part its $folder
# and its share of the time, and reads its $verdict.
# shellcheck disable=SC2034,SC2154 # The two files share their variables.

some_checked='; [1-9][0-9]* of '

# Every part, the most valuable first. Each row gives the seconds that are reserved for the part,
# what it needs, its folder in the archive, its title and its command.
each_part() {
  "$1" 15 cublas kernel "The kernel against its reference" native kernel "$outputs"
  "$1" 30 cublas sweep "No false alarm on $cublas" sweep
  "$1" 5 cublas scan "The scan's bandwidth" native scan "$mebibytes"
  "$1" 15 torch torch-start "PyTorch" start_framework torch
  TFGUARD_GRAPHS=0 "$1" 15 torch torch-results "PyTorch's results, with a captured graph" \
    same_results torch_results "captured into a CUDA"
  "$1" 15 torch torch-layers "PyTorch's convolutions and attention" \
    same_results torch_layers "and convolutions"
  on_gpu "$1" 8 torch nan-dense "A NaN in a dense layer" finds_nan dense
  "$1" 70 torch cost "The cost in a transformer's training step" step_cost
  on_gpu "$1" 8 torch library-logs "The logs of cuBLASLt and cuDNN" library_logs
  "$1" 12 torch loss-scaling "Training in fp16, with loss scaling" healthy torch_loss_scaling
  "$1" 15 torch torch-graphs "PyTorch's results, with checks in the graph" \
    same_results torch_results "36 GEMMs"
  "$1" 8 jax jax-start "JAX" start_framework jax
  "$1" 20 jax jax-default "Training with JAX's default flags" healthy jax_training ""
  "$1" 12 torch benchmark "Training with cudnn.benchmark" healthy torch_benchmark
  "$1" 12 torch expandable "Training with expandable segments" healthy torch_expandable
  "$1" 12 torch sampling "The default sampling, in a job that spends its budget" \
    healthy torch_many_products "$some_checked.*skipped by sampling"
  "$1" 40 torch compile "Training with torch.compile" healthy torch_compile
  on_gpu "$1" 8 torch nan-convolution "A NaN in a convolution" finds_nan convolution
  on_gpu "$1" 8 torch nan-graph "A NaN in a captured graph" finds_nan graph
  on_gpu "$1" 10 torch nan-op "A NaN in an op that is no GEMM" finds_nan_op
  TFGUARD_OPS=all on_gpu "$1" 15 torch scanned-ops "PyTorch's results, with every op scanned" \
    same_results torch_layers "ops scanned"
  "$1" 10 sanitizer memcheck "compute-sanitizer's memcheck" sanitize memcheck
  "$1" 10 sanitizer racecheck "compute-sanitizer's racecheck" sanitize racecheck
  TFGUARD_GRAPHS=0 "$1" 12 jax jax-results "JAX's results, with a captured graph" \
    same_jax_results jax_results "captured into a CUDA"
  "$1" 12 jax jax-graphs "JAX's results, with checks in the graph" \
    same_jax_results jax_results "[1-9][0-9]+ GEMMs checked;"
  on_gpu "$1" 12 jax jax-attention "JAX's attention" \
    same_jax_results jax_attention "and convolutions"
  TORCH_CUDNN_V8_API_DISABLED=1 "$1" 12 torch old-cudnn "PyTorch, with cuDNN's older functions" \
    same_results torch_layers "and convolutions"
}

on_gpu() { [[ $device == cpu ]] || "$@"; }

### Running a job

# plain NAME COMMAND... runs without tfguard, and guarded SECONDS COMMAND... with it.
plain() {
  rm -rf "$scratch/cache"
  run "$folder/$1" "$(share 100)" "${@:2}"
}

guarded() {
  rm -rf "$scratch/cache"
  run "$folder/guarded" "$1" "$tfguard" run --no-report --dir "$folder/traces" \
    --log-file "$folder/tfguard.log" "${@:2}"
}

# Says how the run of this name ended, with the line of its stderr that most likely says why.
reason() {
  local errors=$folder/$1.err line
  line=$({ grep . "$errors" && grep -E '^[A-Za-z_.]*(Error|Exception)\b' "$errors"; } | tail -n 1)
  echo "$ending${line:+: ${line:0:300}}"
}

### Judging a part

# These two return 1, so that the part goes no further.
fail() {
  verdict=FAILED
  say "FAILED: $*"
  return 1
}

skip() {
  [[ $verdict == FAILED ]] || verdict="NOT TESTED"
  say "NOT TESTED: $*"
  return 1
}

# Shows tfguard's errors and warnings, except those whose headline matches $expected. The traces are
# read too, because a job that is killed cannot log everything.
show_findings() {
  local finding='"id":"([a-z-]+)","severity":"(error|warning)".*"summary":"(([^"\]|\\.)*)"'
  touch "$folder/tfguard.log"
  sed -E 's/^\[tfguard\] (rank [0-9]+: )?//' "$folder/tfguard.log" >"$scratch/log"
  # The verdict, which follows the closing line, only repeats a finding.
  awk -v expected="$expected" '
    /^[^ ]/ { shows = /^(error|warning) / && $0 !~ expected && !closed; closed = /GEMMs.* checked/ }
    shows' "$scratch/log" >"$scratch/findings"
  if [[ ! -s $scratch/findings && -d $folder/traces ]]; then
    run "$scratch/events" 5 "$tfguard" export "$folder/traces" ||
      fail "the traces cannot be read: tfguard export $ending"
    sed -nE "s/.*$finding.*/\2 \1: \3/p" "$scratch/events.out" |
      grep -vE "$expected" >"$scratch/findings"
  fi
  head -n 40 "$scratch/findings" | show -
}

# no_findings [STATUS]: if the job has failed, tfguard is right to say that it has.
no_findings() {
  [[ ${1:-0} == 0 ]] || expected+='|^error job-failed:'
  show_findings
  [[ ! -s $scratch/findings ]] || fail "tfguard gave an error or a warning that it should not give"
}

# Silence proves nothing unless tfguard also did its work.
closing_line_matches() {
  grep 'GEMMs.* checked' "$scratch/log" | sed 's/; trace.*//' >"$scratch/closing"
  # A compiler's helper processes have closing lines too.
  { grep -v '; 0 of 0 ' "$scratch/closing" || tail -n 1 "$scratch/closing"; } | show -
  grep -qE "$1" "$scratch/closing" || fail "tfguard's log has no closing line that matches '$1'"
}

# On the CPU, there is nothing for tfguard to check.
job_was_checked() { closing_line_matches "$([[ $device == cpu ]] || echo "$1")"; }

# try_job JOB [ARGUMENT] runs it under tfguard. If it fails, a run without tfguard shows who is at
# fault. Sets $job to its command.
try_job() {
  job=("$python" "$jobs/gpu_jobs.py" "$1" "$device" "${@:2}")
  if guarded "$(share 60)" "${job[@]}"; then
    no_findings
    return 0
  fi
  say "With tfguard, the job $(reason guarded)"
  show_findings
  works_without_tfguard plain && fail "the job works without tfguard"
}

works_without_tfguard() {
  plain "$1" "${job[@]}"
  case $? in
  0) ;;
  124) skip "the time ran out. Without tfguard, the job $ending" ;;
  *) skip "even without tfguard, the job $(reason "$1")" ;;
  esac
}

### The parts

native() {
  plain plain "$checker" "$cublas" "$@" "$(share 60)"
  local status=$?
  show "$folder/plain.out"
  ((status == 0)) || fail "it $(reason plain)"
}

# The sweep also asks for modes that a GPU may lack. tfguard is right to report those refusals.
sweep() {
  expected='^error (launch|call)-failed: .*CUBLAS_STATUS_(NOT_SUPPORTED|ARCH_MISMATCH)'
  TFGUARD_EVERY=1 guarded "$(share 100)" "$checker" "$cublas" sweep "$products" "$(share 60)"
  local status=$? how
  how=$(reason guarded)
  show "$folder/guarded.out"
  no_findings $status
  ((status == 0)) || fail "it $how" || return
  closing_line_matches "$some_checked"
}

sanitize() {
  plain plain compute-sanitizer --tool "$1" --error-exitcode 86 "$checker" "$cublas" kernel 60 \
    "$(share 30)"
  local status=$?
  show "$folder/plain.out" 25
  if grep -q 'Device not supported' "$folder/plain.out"; then
    skip "compute-sanitizer does not support this GPU"
  elif ((status != 0)); then
    fail "it $(reason plain)"
  fi
}

# If a framework does not start, its other parts are left out.
start_framework() {
  lacks[$1]=1
  plain find "$python" -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))" ||
    skip "$python has no $1. To choose another Python, set PYTHON=PROGRAM" || return
  job=("$python" "$jobs/gpu_jobs.py" "$1_start" "$device")
  works_without_tfguard plain || return
  show "$folder/plain.out"
  lacks[$1]=
}

# healthy JOB [PATTERN] uses tfguard's default settings. The closing line must match the pattern.
healthy() {
  try_job "$1" || return
  show "$folder/guarded.out"
  job_was_checked "${2-$some_checked}"
}

same_results() {
  TFGUARD_EVERY=1 try_job "$1" || return
  job_was_checked "$some_checked.*$2"
  works_without_tfguard plain || return
  [[ $(<"$folder/plain.out") != "$(<"$folder/guarded.out")" ]] || return 0
  works_without_tfguard again || return
  [[ $(<"$folder/plain.out") == "$(<"$folder/again.out")" ]] ||
    skip "even without tfguard, the job's results differ from run to run" || return
  fail "the job's results differ with and without tfguard"
}

# With these flags, XLA calls cuBLAS, and picks the same algorithms in every run.
same_jax_results() {
  local flags="--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
  XLA_PYTHON_CLIENT_PREALLOCATE=false XLA_FLAGS="${XLA_FLAGS:-} $flags" same_results "$@"
}

# The job prints the line that the first finding's headline must name.
finds_nan() {
  expected='^error nonfinite-output:'
  TFGUARD_EVERY=1 try_job torch_nan "$1" || return
  local line
  line=$(grep gpu_jobs.py: "$folder/guarded.out")
  grep -m 1 "$expected" "$scratch/log" >"$scratch/headline"
  show "$scratch/headline"
  [[ -n $line ]] && grep -qw "$line" "$scratch/headline" ||
    fail "tfguard did not report the NaN at $line" || return
  say "The finding names the right line, $line."
}

# By default the loss is noticed, and a scan then finds the op.
finds_nan_op() {
  expected='^error nonfinite-(loss|output):'
  try_job torch_nan_op || return
  grep -q 'the loss became NaN in step 5' "$scratch/log" ||
    fail "tfguard did not notice the NaN in the loss" || return
  TFGUARD_OPS=3 try_job torch_nan_op || return
  grep -m 1 'born:.*aten::log made NaN' "$scratch/log" || fail "tfguard did not find the op"
}

step_cost() {
  plain cost "$python" "$jobs/step_cost.py" "$device" "$tfguard" "$folder" "$(share 90)"
  local status=$? how
  how=$(tail -n 1 "$folder/cost.out")
  how=${how:-it $(reason cost)}
  [[ ! -f $folder/figures.txt ]] || show "$folder/figures.txt"
  ((status != 77)) || skip "$how" || return
  no_findings $status
  ((status == 0)) || fail "$how"
}

# These logs should show only what the framework asks, so tfguard stays out of this job.
library_logs() {
  local logs=$scratch/library-logs file
  mkdir "$logs"
  job=("$python" "$jobs/gpu_jobs.py" torch_few_calls "$device")
  CUBLASLT_LOG_LEVEL=5 CUBLASLT_LOG_FILE=$logs/cublaslt.log CUDNN_LOGLEVEL_DBG=3 \
    CUDNN_LOGINFO_DBG=1 CUDNN_LOGDEST_DBG=$logs/cudnn.log works_without_tfguard plain
  for file in cublaslt.log cudnn.log; do
    [[ -s $logs/$file ]] || skip "the library wrote no $file" || continue
    head -c 16M "$logs/$file" >"$scratch/$file" && gzip "$scratch/$file" &&
      mv "$scratch/$file.gz" "$folder"
    say "$file has $(wc -c <"$logs/$file") bytes. At most 16 MiB are kept."
  done
}
