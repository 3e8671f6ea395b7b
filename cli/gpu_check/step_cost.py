"""Measures what tfguard adds to a PyTorch training step.

step_cost.py cuda|cpu TFGUARD FOLDER SECONDS

Several processes take short turns on the GPU, so that a change of clock speed affects all alike.
FOLDER/figures.txt is replaced after each round of turns, so a kill loses only the last round.
"""

import contextlib
import os
import select
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, NoReturn

device = sys.argv[1]
on_gpu = device == "cuda"

# The width, the number of heads, the length, the batch size, and whether attention is fused.
STEPS = {
    "fused attention": (1024, 16, 512, 8, True),
    "batched attention": (768, 12, 128, 32, False),
    "launch-bound": (64, 4, 16, 4, False),
}
# Two processes with the same settings show how large the noise is.
COPIES = 2 if on_gpu else 1
PROCESSES = 4 * COPIES
# The warm-up also spends the budget that a process starts with.
WARM_UP_SECONDS, MEASURED_SECONDS = (4, 14) if on_gpu else (0, 0)
# The exit status for a failure that says nothing about tfguard. gpu-check knows it too.
NOT_TESTED = 77


def budget(percent: float) -> str:
    """A budget is a share of wall time, and each process works for only a part of that time."""
    return f"{percent / PROCESSES}%"


SETTINGS = {
    "recording alone": {"TFGUARD_CHECK": "off"},
    "the default": {"TFGUARD_BUDGET": budget(2)},
    "a budget of 0.3%": {"TFGUARD_BUDGET": budget(0.3), "TFGUARD_EVERY": "budget"},
}


def make_step(name: str) -> Callable[[], None]:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    width, heads, length, size, is_fused = STEPS[name] if on_gpu else STEPS["launch-bound"]
    layer = torch.nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).to(device)
    optimiser = torch.optim.SGD(model.parameters(), 1e-4)
    batch = torch.randn(size, length, width, device=device)

    def forward() -> Any:
        with torch.autocast(device, torch.bfloat16):
            return model(batch).float().square().mean()

    def step() -> None:
        optimiser.zero_grad()
        (forward if is_fused else sdpa_kernel(SDPBackend.MATH)(forward))().backward()
        optimiser.step()

    return step


def work() -> None:
    """For each name that it reads, prints the time of one such step."""
    import torch

    steps = {name: make_step(name) for name in STEPS}
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    for step in steps.values():
        step()
    for name in sys.stdin:
        start = time.perf_counter()
        for _ in range(3):
            steps[name.strip()]()
        wait()
        print((time.perf_counter() - start) / 3, flush=True)


class Worker:
    def __init__(self, guard: List[str], variables: Dict[str, str], deadline: float) -> None:
        self.is_guarded = bool(guard)
        self.deadline = deadline
        self.process: Any = subprocess.Popen(
            [*guard, sys.executable, __file__, device],
            env={**os.environ, "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def time_of(self, step: str) -> float:
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{step}\n".encode())
        patience = max(self.deadline - time.monotonic(), 0)
        if not select.select([self.process.stdout], [], [], patience)[0]:
            self.give_up("did not finish its step in time")
        answer = self.process.stdout.readline()
        if not answer:
            self.give_up(f"ended with status {self.process.wait()}")
        return float(answer)

    def give_up(self, how: str) -> NoReturn:
        if self.process.returncode == NOT_TESTED:
            how = f"found too little memory on the GPU, which {PROCESSES} processes must share"
        print(f"a process {'with' if self.is_guarded else 'without'} tfguard {how}")
        sys.exit(1 if self.is_guarded and self.process.returncode != NOT_TESTED else NOT_TESTED)


def take_turns(workers: List[Worker], step: str, seconds: float) -> Iterator[List[float]]:
    """Yields each worker's time for the step, round after round. There is at least one round."""
    end = time.monotonic() + seconds
    while True:
        yield [worker.time_of(step) for worker in workers]
        if time.monotonic() >= end:
            return


def table(step: str, rounds: List[List[float]]) -> str:
    times = [statistics.median(own_times) for own_times in zip(*rounds)]
    plain = statistics.mean(times[::4])
    text = f"{step}, {1000 * plain:.1f} ms (rounds: {len(rounds)}):\n"
    for i, name in enumerate(["no tfguard", *SETTINGS]):
        text += f"  {name}: {', '.join(f'{seconds / plain - 1:+.2%}' for seconds in times[i::4])}\n"
    return text


def measure(tfguard: str, folder: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    guard = [tfguard, "run", "--no-report", "--dir", str(folder / "traces")]
    guard += ["--log-file", str(folder / "tfguard.log")]
    workers = []
    for _ in range(COPIES):
        workers.append(Worker([], {}, deadline))
        workers += [Worker(guard, variables, deadline) for variables in SETTINGS.values()]

    tables = {
        "target": "The target is that a budget of 0.3% adds at most 0.4% to recording alone.\n"
    }
    for done, step in enumerate(STEPS):
        list(take_turns(workers, step, 0))
        # The steps share the time that is left, but for a little in which the workers can end.
        share = (deadline - 0.15 * seconds - time.monotonic()) / (len(STEPS) - done)
        haste = min(share / (WARM_UP_SECONDS + MEASURED_SECONDS + 1), 1)
        list(take_turns(workers, step, haste * WARM_UP_SECONDS))
        rounds = []
        for times in take_turns(workers, step, haste * MEASURED_SECONDS):
            rounds.append(times)
            tables[step] = table(step, rounds)
            (folder / "figures.new").write_text("".join(tables.values()))
            (folder / "figures.new").replace(folder / "figures.txt")
            with (folder / "times.csv").open("a") as file:
                print(step, *times, sep=",", file=file)

    for worker in workers:
        worker.process.stdin.close()
    for worker in workers:
        if worker.process.wait() != 0:
            worker.give_up(f"ended with status {worker.process.returncode}")


if len(sys.argv) > 2:
    measure(sys.argv[2], Path(sys.argv[3]), float(sys.argv[4]))
else:
    try:
        work()
    except RuntimeError as error:
        if "out of memory" not in str(error) and "ALLOC_FAILED" not in str(error):
            raise
        print(error, file=sys.stderr)
        sys.exit(NOT_TESTED)
