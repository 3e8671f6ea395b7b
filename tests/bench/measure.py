"""Print the figures in docs/reference/performance.md, each as a ratio within this one run."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

build, stacks = map(Path, sys.argv[1:3])
scratch = Path(tempfile.mkdtemp(dir=build))
calls = str(build / "tests/bench/bench_calls")
bare = {**os.environ, "NO_GCE_CHECK": "true", "TFGUARD_DIR": str(scratch), "TFGUARD_LOG": "off"}
shim = os.environ.get("SHIM", str(build / "libtfguard.so"))
guarded = {**bare, "LD_PRELOAD": shim}


def row(name, figure, beside):
    print(f"| {name} | {figure} | {beside} |", flush=True)


def call_ns(environment, only, repetitions, seconds=0.002, wrapper=(), pick=min):
    """CPU time, or wall time under a tracer. Noise only adds, so the least is the truest."""
    out = scratch / "times.json"
    options = [f"filter={only}", f"repetitions={repetitions}", f"min_time={seconds}", f"out={out}"]
    options.append("enable_random_interleaving=true")
    command = [*wrapper, calls, *(f"--benchmark_{option}" for option in options)]
    subprocess.run(command, env=environment, check=True, capture_output=True, cwd=scratch)
    times = defaultdict(list)
    for run in json.loads(out.read_text())["benchmarks"]:
        if run["run_type"] == "iteration":
            times[run["name"]].append(run["real_time" if wrapper else "cpu_time"])
    return {name: pick(all_times) for name, all_times in times.items()}


def traced(command, environment):
    """The names of the system calls that a process makes."""
    log = scratch / "strace"
    preload = [f"-ELD_PRELOAD={environment['LD_PRELOAD']}"] if "LD_PRELOAD" in environment else []
    subprocess.run(["strace", "-o", log, *preload, *command], env=bare, capture_output=True)
    return log.read_text().splitlines()


def spawn(command, environment):
    quiet = [(os.POSIX_SPAWN_OPEN, out, os.devnull, os.O_WRONLY, 0) for out in (1, 2)]
    return os.posix_spawn(command[0], command, environment, file_actions=quiet)


def usage_of(child):
    """Exit status 1 is that of a report with an error in it."""
    _, status, usage = os.wait4(child, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), f"wait status {status}"
    return usage


def raced(command, environments):
    """CPU seconds and peak KiB in each environment, all at once on one core.

    The scheduler switches between them within milliseconds, so they share the machine's noise.
    """
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    order = random.sample(range(len(environments)), len(environments))
    started = {which: spawn(command, environments[which]) for which in order}
    children = [started[which] for which in sorted(order)]
    os.sched_setaffinity(0, cores)
    return [(used.ru_utime + used.ru_stime, used.ru_maxrss) for used in map(usage_of, children)]


def timed(command, environments, rounds, pick):
    """Seconds and peak KiB in each environment, taken in turns so that drift hits all alike."""
    samples = [[] for _ in environments]
    for _ in range(rounds):
        for own, environment in zip(samples, environments):
            start = time.perf_counter()
            usage = usage_of(spawn(command, environment))
            own.append((time.perf_counter() - start, usage.ru_maxrss))
    return [tuple(map(pick, zip(*own))) for own in samples]


def measure_calls():
    one, two = "plain_call/threads:1", "plain_call/threads:2"
    alone = f"{one}|clock|gemm|during"
    plain, ours = call_ns(bare, alone, 1000), call_ns(guarded, alone, 2000)
    tracer = ["uftrace", "record", "--force", "-F", "cublas.*"]
    uftrace = call_ns(bare, one, 2000, wrapper=tracer)[one]
    ltrace = call_ns(bare, one, 9, wrapper=["ltrace", "-o", os.devnull, "-e", "cublas*"])[one]
    peers = f"uftrace {uftrace:.0f} ns, ltrace {ltrace / 1e3:.0f} µs, bare {plain[one]:.1f} ns"
    row("A recorded call", f"{ours[one]:.1f} ns", peers)
    row("Its two clock readings", f"{ours['two_clock_readings']:.1f} ns", "")
    row("While a check is in flight", f"{ours['call_during_a_check']:.1f} ns", "")
    row("A checked GEMM", f"{ours['gemm'] - plain['gemm']:.0f} ns more", f"{plain['gemm']:.1f} ns")
    released = os.environ.get("RELEASED")
    if released:
        turns = [
            [
                call_ns({**guarded, "LD_PRELOAD": one}, "^gemm", 100)["gemm"]
                for one in (shim, released)
            ]
            for _ in range(20)
        ]
        now, before = (min(times) - plain["gemm"] for times in zip(*turns))
        row("The same, against `RELEASED`", f"{now / before:.2f} times", f"{before:.0f} ns more")

    # Not the least, which would be a run in which the threads happened to miss each other.
    plain, ours = (
        call_ns(e, "plain_call", 300, 0.02, pick=statistics.mean) for e in (bare, guarded)
    )
    row(
        "On two threads",
        f"{ours[two] / ours[one]:.2f} times",
        f"bare, {plain[two] / plain[one]:.2f}",
    )


def measure_sites():
    """With sites and without, in many short turns, so that both meet a quiet machine."""
    script = (
        "import ctypes\n"
        f"loop = ctypes.CDLL({str(build / 'tests/bench/libbench_loop.so')!r}).least_ns_per_gemm\n"
        "loop.restype = ctypes.c_double\n"
        "def nested(depth): return nested(depth - 1) if depth else loop()\n"
        "print(nested(18))"
    )
    times = defaultdict(list)
    for _ in range(30):
        for sites in "01":
            environment = {**guarded, "TFGUARD_SITES": sites}
            for name, ns in call_ns(environment, "^op", 20).items():
                times[name, sites].append(ns)
            output = subprocess.check_output([sys.executable, "-c", script], env=environment)
            times["python", sites].append(float(output))
    for title, name in [
        ("The site of a GEMM in a TensorFlow graph", "op/multiplies"),
        ("The site of a GEMM under 20 Python frames", "python"),
        ("The site of an op that launches a kernel", "op/launches"),
        ("An op that makes no CUDA call", "op/idles"),
    ]:
        without, ours = min(times[name, "0"]), min(times[name, "1"])
        row(title, f"{ours - without:.0f} ns more", f"{without:.0f} ns with `TFGUARD_SITES=0`")


def measure_training():
    """The processes take short turns on one core, so that they share the machine's noise."""
    ways = [(bare, "plain"), (bare, "plain"), (guarded, "plain")]
    ways += [({**guarded, "TFGUARD_OPS": "all"}, "plain"), (bare, "own-check")]
    jobs = [("TensorFlow 2.6", "tf-2.6.2", "tensorflow"), ("PyTorch 2.5", "cuda-12", "pytorch")]
    for title, stack, framework in jobs:
        python = stacks / stack / "bin/python"
        if not python.exists():
            row(title, "NOT MEASURED: run tests/real/install --heavy first", "")
            continue
        command = ["taskset", "-c", "0", python, Path(__file__).with_name("step.py"), framework]
        workers = [
            subprocess.Popen(
                [*command, way],
                env={**environment, "CUDA_VISIBLE_DEVICES": "-1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            for environment, way in ways
        ]

        def seconds(worker):
            print(file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        rounds = [[seconds(worker) for worker in workers] for _ in range(300)]
        for worker in workers:
            worker.communicate()
        itself, default, scanned, own = (
            statistics.median(one[which] / one[0] for one in rounds) for which in range(1, 5)
        )
        row(f"A training step in {title}", f"{default:.3f} times", f"itself, {itself:.3f}")
        row("With every op scanned", f"{scanned:.2f} times", f"its own check, {own:.2f}")


def measure_processes():
    subprocess.run(["strip", "-o", scratch / "stripped", shim], check=True)
    row("The stripped library", f"{(scratch / 'stripped').stat().st_size / 2**20:.2f} MiB", "")
    empty = {**bare, "LD_PRELOAD": str(build / "tests/bench/libempty.so")}
    times = timed(["/bin/true"], [bare, empty, guarded], 1500, statistics.median)
    (none, _), (least, _), (ours, _) = times
    opens = [sum("open" in line for line in traced(["/bin/true"], e)) for e in (empty, guarded)]
    figure = f"{ours / none:.2f} times; {opens[1] - opens[0]} more files opened"
    row("`/bin/true`", figure, f"an empty preload, {least / none:.2f} times")

    python = stacks / "tf-2.6.2/bin/python"
    if not python.exists():
        return row("`import tensorflow`", "NOT MEASURED: run tests/real/install first", "")
    command = [str(python), "-c", "import tensorflow"]
    raced(command, [bare])  # Fills the page cache.
    rounds = [
        raced(command, [bare, bare, {**bare, "LD_DEBUG": "libs"}, guarded]) for _ in range(15)
    ]

    def ratio(which):
        ratios = sorted(one[which][0] / one[0][0] for one in rounds)
        return f"{statistics.median(ratios):.3f} times ({ratios[0]:.3f} to {ratios[-1]:.3f})"

    more = statistics.median(one[3][1] - one[0][1] for one in rounds) / 1024
    peers = f"`LD_DEBUG=libs`, {ratio(2)}; itself, {ratio(1)}"
    row("`import tensorflow`", f"{ratio(3)}; {more:.1f} MB more", peers)


def measure_reports():
    """On copies of the trace of a TensorFlow job with three errors."""
    python, many = stacks / "tf-1.15.5/bin/python", scratch / "many"
    if not python.exists():
        return row("10,000 traces", "NOT MEASURED: run tests/real/install first", "")
    folders = [build / "sim" / name for name in ("driver-11.4", "cudnn-7.0.5", "cuda-10.0")]
    faults = {"SIM_GPU": "8.0", "SIM_POISON": "nan", "LD_LIBRARY_PATH": ":".join(map(str, folders))}
    command = [python, Path(__file__).parent.parent / "real/job.py", "matmul_all"]
    subprocess.run(command, env={**guarded, **faults, "TFGUARD_DIR": many}, capture_output=True)
    packed = next(many.iterdir()).read_bytes()
    row("That trace", f"{len(packed) / 1024:.1f} KiB", "")

    def run(*words):
        return timed([str(build / "tfguard"), *words, many], [bare], 1, min)[0]

    for count in (10_000, 100_000):
        for number in range(len(os.listdir(many)), count):
            (many / f"{number}.tfguard").write_bytes(packed)
        forms = [["list"], ["report"]] + ([["report", "--json"]] if count == 10_000 else [])
        for form in [*forms, ["prune", "--keep", "0", "--dry-run"]]:
            rounds = 5 if count == 10_000 else 1
            # The machine's speed drifts, so each run stands between two runs of `list`.
            runs = [(run("list")[0], *run(*form), run("list")[0]) for _ in range(rounds)]
            ratio = statistics.median(2 * own / (before + after) for before, own, _, after in runs)
            _, seconds, peak, _ = map(statistics.median, zip(*runs))
            figure = f"{seconds:.2f} s, {peak / 1024:.0f} MB"
            row(f"`{' '.join(form)}` on {count:,} traces", figure, f"{ratio:.1f} times `list`")
        # Deleting costs what the file system makes it cost, so `rm` is its measure.
        subprocess.run(["cp", "-r", many, scratch / "copy"], check=True)
        seconds, peak = run("prune", "--keep", "0")
        [(by_rm, _)] = timed(["/bin/rm", "-r", scratch / "copy"], [bare], 1, min)
        figure = f"{seconds:.2f} s, {peak / 1024:.0f} MB"
        row(f"`prune --keep 0` on {count:,} traces", figure, f"`rm -r`, {by_rm:.2f} s")


try:
    parts = [measure_calls, measure_sites, measure_training, measure_processes, measure_reports]
    for part in parts:
        if part.__name__.endswith(os.environ.get("ONLY", "")):
            part()
finally:
    subprocess.run(["rm", "-r", scratch], check=True)
