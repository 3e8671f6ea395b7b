"""proof.py lines FILE: runs each line of the file, and says which fail.
proof.py FRAMEWORK: compares three ops and their gradients on the GPU with those on the CPU.

This runs in the new environment, whose Python can be 2.7.
"""

import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

SHAPES = {
    "product": [(96, 64), (64, 80)],
    "batched product": [(12, 84, 84), (12, 84, 16)],
    "convolution": [(4, 16, 16, 8), (3, 3, 8, 16)],
}  # type: Dict[str, List[Tuple[int, ...]]]
# Wide enough for a convolution by Winograd's method or by FFT.
TOLERANCE = 2e-3


def say(kind, text):
    # type: (str, str) -> None
    sys.stdout.write("\n%s\t%s\n" % (kind, " ".join(text.split())))
    sys.stdout.flush()


def run_lines(path):
    # type: (str) -> None
    with open(path) as file:
        lines = file.read().splitlines()
    for line in lines:
        say("trying", line)
        try:
            exec(line, {"__name__": "__main__"})
        except (Exception, SystemExit) as error:
            say("failed", "%s: %s" % (type(error).__name__, str(error)[-200:]))


def with_tensorflow(op, inputs, on_gpu):
    # type: (str, List[Any], bool) -> Any
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.device("/gpu:0" if on_gpu else "/cpu:0"):
        a, b = (tf.placeholder(tf.float32, x.shape) for x in inputs)
        c = tf.nn.conv2d(a, b, [1, 1, 1, 1], "SAME") if op == "convolution" else tf.matmul(a, b)
        with tf.Session() as session:
            return session.run([c] + tf.gradients(c, [a, b], c), dict(zip((a, b), inputs)))


def with_pytorch(op, inputs, on_gpu):
    # type: (str, List[Any], bool) -> Any
    import torch

    a, b = (torch.tensor(x, device="cuda" if on_gpu else "cpu", requires_grad=True) for x in inputs)
    if op == "convolution":
        c = torch.nn.functional.conv2d(a.permute(0, 3, 1, 2), b.permute(3, 2, 0, 1))
    else:
        c = torch.matmul(a, b)
    c.backward(c.detach())
    return [x.detach().cpu().numpy() for x in (c, a.grad, b.grad)]


def with_jax(op, inputs, on_gpu):
    # type: (str, List[Any], bool) -> Any
    import jax

    def compute(a, b):
        # type: (Any, Any) -> Any
        if op != "convolution":
            return jax.numpy.matmul(a, b, precision="highest")
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(
            a, b, (1, 1), "SAME", dimension_numbers=layout, precision="highest"
        )

    c, backward = jax.vjp(
        compute, *jax.device_put(inputs, jax.devices("gpu" if on_gpu else "cpu")[0])
    )
    return [c] + list(backward(c))


def compare(framework):
    # type: (str) -> bool
    import numpy

    compute = {"tensorflow": with_tensorflow, "pytorch": with_pytorch, "jax": with_jax}[framework]
    random = numpy.random.RandomState(0)
    all_agree = True
    for op in sorted(SHAPES, reverse=True):
        inputs = [random.randn(*shape).astype("float32") for shape in SHAPES[op]]
        pairs = zip(compute(op, inputs, True), compute(op, inputs, False))
        errors = [
            abs(numpy.asarray(gpu) - numpy.asarray(cpu)).max() / abs(cpu).max()
            for gpu, cpu in pairs
        ]
        # A NaN must fail too.
        agrees = all(error <= TOLERANCE for error in errors)
        say("compared", "the %s %s the CPU's" % (op, "equals" if agrees else "differs from"))
        all_agree = all_agree and agrees
    return all_agree


if sys.argv[1] == "lines":
    run_lines(sys.argv[2])
else:
    sys.exit(not compare(sys.argv[1]))
