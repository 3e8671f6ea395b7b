"""Runs samples from PyTorch's own database of ops, and prints a line for the outcome of each."""

import hashlib
import itertools
import warnings

import torch
from torch._subclasses import FakeTensorMode
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

warnings.simplefilter("ignore")
torch.set_num_threads(1)


def digest(result):
    tensors = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
    return hashlib.sha1(repr([(x.shape, x.dtype, repr(x)) for x in tensors]).encode()).hexdigest()


def with_gradient(op, x, arguments, options):
    result = op(x, *arguments, **options)
    outputs = [y for y in tree_leaves(result) if getattr(y, "requires_grad", False)]
    ones = [torch.ones_like(y) for y in outputs]
    return result, outputs and torch.autograd.grad(outputs, x, ones, allow_unused=True)


def sparse(op, x, arguments, options):
    return op(x.detach().to_sparse(), *arguments, **options)


def nested(op, x, arguments, options):
    rows = torch.nested.nested_tensor([x.detach(), x.detach()[1:]])
    return op(rows, *arguments, **options).unbind()


def fake(op, *everything):
    with FakeTensorMode() as mode:
        x, arguments, options = tree_map_only(torch.Tensor, mode.from_tensor, everything)
        return op(x, *arguments, **options)


def mapped(op, x, arguments, options):
    return torch.vmap(lambda one: op(one, *arguments, **options))(x.detach()[None])


for info in op_db:
    # What these give depends on the memory that they happen to get.
    if "empty" in info.name or "resize" in info.name or info.name == "linalg.lstsq":
        continue
    for dtype in [torch.float32, torch.bfloat16, torch.complex64]:
        if not info.supports_dtype(dtype, "cpu"):
            continue
        samples = info.sample_inputs("cpu", dtype, requires_grad=info.supports_autograd)
        forms = [with_gradient] + ([sparse, nested, fake, mapped] if dtype == torch.float32 else [])
        for sample, form in itertools.product(itertools.islice(samples, 2), forms):
            torch.manual_seed(0)
            try:
                outcome = digest(form(info.op, sample.input, sample.args, sample.kwargs))
            except Exception as error:
                outcome = f"raised {type(error).__name__}"
            print(info.name, dtype, form.__name__, outcome)
