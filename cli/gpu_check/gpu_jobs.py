"""The PyTorch and JAX jobs of gpu-check. The second argument is cuda or, to rehearse, cpu."""

import hashlib
import math
import os
import sys
from typing import Any

job, device = sys.argv[1:3]
on_gpu = device == "cuda"


def print_digest(array: Any) -> None:
    print(hashlib.sha256(array.tobytes()).hexdigest())


def torch_start() -> None:
    import torch

    if on_gpu and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU")
    torch.ones(4).to(device).cpu()
    print(f"PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}")


def jax_start() -> None:
    import jax

    if on_gpu and jax.default_backend() != "gpu":
        sys.exit(f"JAX {jax.__version__} cannot use the GPU")
    print(f"JAX {jax.__version__}, on {jax.devices()[0].device_kind}")


def torch_results() -> None:
    """Only copies and GEMMs run on the device, so that the simulated one computes it all."""
    import torch

    torch.manual_seed(1)
    results = []
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        shapes = [(135, 84, 84), (135, 84, 16), (16,)]
        a, b, bias = (torch.randn(shape).to(dtype).to(device) for shape in shapes)

        def step(a: Any = a, b: Any = b, bias: Any = bias) -> Any:
            return torch.bmm(a, b), torch.addmm(bias, a[0], b[0])

        eager = [output.cpu() for output in step()]
        results += eager
        if on_gpu:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                outputs = step()
            for _ in range(5):
                graph.replay()
            results += [output.cpu() for output in outputs]
            assert torch.allclose(results[-2], eager[0], 0.1, 1), "the replay differs"
    print_digest(torch.cat([result.float().flatten() for result in results]).numpy())


def jax_results() -> None:
    """XLA captures a chain of five operations or more, and launches a shorter one directly."""
    import jax
    import numpy as np

    assert (jax.default_backend() == "gpu") == on_gpu, "JAX does not use the GPU"
    a = jax.device_put(np.random.default_rng(1).standard_normal((27, 84, 84), np.float32) / 9)
    short, long = jax.jit(lambda x, a: x @ a), jax.jit(lambda x, a: x @ a @ a @ a @ a @ a @ a)
    result = a
    for _ in range(2):
        result = long(short(result, a), a)
    print_digest(np.asarray(result))


def jax_attention() -> None:
    """XLA compiles attention to a cuDNN plan, stores that as text, and loads it again."""
    import jax
    import numpy as np

    q = jax.device_put(np.random.default_rng(1).standard_normal((2, 128, 4, 64), np.float32))
    attend = jax.jit(lambda q: jax.nn.dot_product_attention(q, q, q, implementation="cudnn"))
    print_digest(np.asarray(attend(q.astype("bfloat16"))))


def jax_training() -> None:
    """With its default flags, XLA tries many kernels, and may multiply without cuBLAS."""
    import jax
    import numpy as np

    def loss_of(weights: Any, images: Any) -> Any:
        features = jax.nn.relu(jax.lax.conv(images, weights[0], (1, 1), "SAME"))
        return ((features.reshape(len(images), -1) @ weights[1]) ** 2).mean()

    def step(weights: Any, images: Any) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(weights, images)
        return loss, [weight - 0.01 * change for weight, change in zip(weights, gradients)]

    random = np.random.default_rng(1)
    shapes = [(32, 8, 16, 16), (8, 8, 3, 3), (2048, 64)]
    images, *weights = (random.standard_normal(shape, np.float32) / 10 for shape in shapes)
    compiled = jax.jit(step)
    for _ in range(10):
        loss, weights = compiled(weights, images)
        assert np.isfinite(float(loss)), "the loss is not finite"


def cudnn_attention() -> Any:
    """Runs it forward and backward. Returns a list with the output, if this GPU can do it."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    if not on_gpu or torch.cuda.get_device_capability() < (8, 0):
        return []
    q = torch.randn(2, 4, 128, 64).to(device, torch.bfloat16).requires_grad_()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        output = torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)
        output.sum().backward()
    return [output]


def torch_layers() -> None:
    """Convolutions and fused attention, forward and backward, in each type and layout."""
    import torch

    torch.manual_seed(1)
    torch.backends.cudnn.deterministic = True
    results = []
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for layout in (torch.contiguous_format, torch.channels_last):
            model = torch.nn.Sequential(
                torch.nn.Conv2d(8, 16, 3),
                torch.nn.Conv2d(16, 16, 3, stride=2, groups=2),
                torch.nn.ConvTranspose2d(16, 8, 3),
            ).to(device, dtype, memory_format=layout)
            x = torch.randn(4, 8, 21, 21).to(device, dtype, memory_format=layout)
            model(x).float().square().mean().backward()
            results += [weight.grad for weight in model.parameters()]
    results += cudnn_attention()
    print_digest(torch.cat([x.detach().float().flatten() for x in results]).cpu().numpy())


def small_network() -> Any:
    import torch
    from torch import nn

    torch.manual_seed(1)
    return nn.Sequential(
        nn.Conv2d(8, 16, 3),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, stride=2),
        nn.Flatten(),
        nn.Linear(16 * 6 * 6, 64),
        nn.ReLU(),
        nn.Linear(64, 8),
    ).to(device)


def train(model: Any, steps: int, batch: int = 16, scaler: Any = None) -> None:
    """With a scaler, it computes in fp16. It reads the loss at each step, as most jobs do."""
    import torch

    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    images, targets = torch.randn(batch, 8, 16, 16).to(device), torch.randn(batch, 8).to(device)
    for _ in range(steps):
        optimiser.zero_grad()
        with torch.autocast(device, torch.float16, enabled=scaler is not None):
            loss = torch.nn.functional.mse_loss(model(images).float(), targets)
        if scaler is None:
            loss.backward()
            optimiser.step()
        else:
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        assert math.isfinite(loss.item()), "the loss is not finite"


def torch_loss_scaling() -> None:
    """The scale starts too high, so the first gradients overflow, and then the job recovers."""
    import torch

    first_scale, steps = 2.0**24, 30
    scaler = torch.amp.GradScaler(device, init_scale=first_scale)
    train(small_network(), steps, scaler=scaler)
    overflows = round(math.log2(first_scale / scaler.get_scale()))
    print(f"The gradients overflowed in {overflows} of {steps} steps.")
    assert 0 < overflows < steps, "the job must overflow in some steps, but not in all"


def torch_benchmark() -> None:
    """PyTorch tries cuDNN's algorithms again for each new shape, and some of them fail."""
    import torch

    torch.backends.cudnn.benchmark = True
    train(small_network(), 3)
    train(small_network(), 3, batch=5)


def torch_expandable() -> None:
    """The allocator maps more memory as the batch grows, and unmaps it in between."""
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    model = small_network()
    for batch in (16, 4096 if on_gpu else 32, 16):
        train(model, 2, batch)
        torch.cuda.empty_cache()
    if on_gpu:
        segments = torch.cuda.memory_snapshot()
        assert any(one["is_expandable"] for one in segments), "no segment is expandable"


def torch_compile() -> None:
    """The calls come from generated files. The second mode also captures them into graphs."""
    import torch

    train(torch.compile(small_network()), 3)
    if on_gpu:
        train(torch.compile(small_network(), mode="reduce-overhead"), 6)


def torch_many_products() -> None:
    """Each check costs over 4 us, so these are twice what the default budget starts with."""
    import torch

    a = torch.randn(32, 32).to(device)
    for _ in range(1000):
        for _ in range(100):
            product = a @ a
        product.cpu()


def torch_few_calls() -> None:
    """A few calls of each kind, so that the libraries' own logs stay short."""
    import torch

    train(small_network(), 1)
    a = torch.randn(3, 32, 32).to(device, torch.float16)
    torch.addmm(a[0, 0], a[1], (a @ a)[2]).cpu()
    for output in cudnn_attention():
        output.cpu()


def torch_nan(where: str) -> None:
    """Makes one weight NaN after some steps. Prints the line that must be blamed."""
    import torch

    x = torch.randn(4, 8, 16, 16, device=device)
    first, second = (torch.randn(8, 8, 3, 3, device=device) for _ in range(2))
    dense = torch.nn.Linear(12, 12, device=device).requires_grad_(False)

    def step() -> Any:
        y = torch.conv2d(x, first)
        y = torch.conv2d(y, second)
        y = dense(y)
        return y @ y

    # This comes first, because TFGUARD_FAIL_ON would end the job at the finding.
    line = step.__code__.co_firstlineno + (2 if where == "convolution" else 3)
    print(f"gpu_jobs.py:{line}", flush=True)
    for _ in range(3):
        step()
    run: Any = step
    if where == "graph":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        run = graph.replay
    for number in range(6):
        if number == 3:
            (second if where == "convolution" else dense.weight).view(-1)[5] = float("nan")
        run()
    torch.cuda.synchronize()


def torch_nan_op() -> None:
    """From step 5 on, the argument of log is negative."""
    import torch

    layer, x = torch.nn.Linear(8, 8).to(device), torch.randn(4, 8).to(device)
    for step in range(1, 9):
        loss = torch.log(layer(x).sigmoid() - 2 * (step >= 5)).mean()
        loss.backward()
        loss.item()


globals()[job](*sys.argv[3:])
