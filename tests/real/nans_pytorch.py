"""nans_pytorch.py JOB: trains a small model with real arithmetic, and prints a hash of the result.

A broken job goes wrong in step 8, at the line that is marked with its name. Most are short forms of
public reports. The healthy ones have NaN or Inf on purpose.
"""

import hashlib
import sys

import torch
from torch import nn
from torch.nn import functional as F

torch.manual_seed(0)
torch.set_num_threads(1)
job = sys.argv[1]
model = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4))
optimiser = torch.optim.SGD(model.parameters(), 0.05)
INF, NAN = float("inf"), float("nan")


def log_of_zero(out, y, bad):  # InsaneLife/dssm 17
    p = torch.softmax(out * (1 + 1e4 * bad), 1)
    return -(F.one_hot(y, 4) * torch.log(p)).mean()  # log_of_zero: aten::log


def focal_loss(out, y, bad):  # gnn-tracking/gnn_tracking 104
    p = torch.sigmoid(out + 200 * bad)
    return -(p**2 * (1 - p).log()).mean()  # focal_loss: aten::log


def log_of_negative(out, y, bad):  # songdejia/Siamese-RPN-pytorch 24
    return torch.log(out + 5 - 9 * bad).mean()  # log_of_negative: aten::log


def root_at_zero(out, y, bad):  # pytorch/pytorch 2534
    squares = ((out * (1 - bad)) ** 2).sum(1)
    return torch.sqrt(squares).mean()  # root_at_zero: SqrtBackward0


def power_at_zero(out, y, bad):  # Li-Chongyi/Zero-DCE_extension 2
    squares = (out * (1 - bad)) ** 2
    return torch.pow(squares, 0.5).mean()  # power_at_zero: PowBackward0


def root_of_negative(out, y, bad):  # TFboys-lzz/MPSCL 2
    cosine = torch.tanh(out) * (1 + 9 * bad)
    return torch.sqrt(1 - cosine**2).mean()  # root_of_negative: aten::sqrt


def zero_norm(out, y, bad):  # WeiChengTseng/Pytorch-PCGrad 7
    g = out * (1 - bad)
    return (g / g.norm() ** 2).sum()  # zero_norm: aten::div


def masked_row(out, y, bad):  # jadore801120/attention-is-all-you-need-pytorch 5
    hidden = torch.arange(4) >= 3 - 3 * bad
    scores = out.masked_fill(hidden, -INF)  # masked_row: aten::masked_fill
    return torch.softmax(scores, 1)[:, 0].mean()


def all_ignored(out, y, bad):  # nvidia-cosmos/cosmos-rl 155
    labels = torch.full_like(y, -100) if bad else y
    return F.cross_entropy(out, labels)  # all_ignored: aten::cross_entropy_loss


def short_input(out, y, bad):  # pytorch/pytorch 14335
    frames = out.log_softmax(1)[:, None]
    lengths = [2 if bad else 16], [3]
    return F.ctc_loss(frames, torch.tensor([[1, 2, 3]]), *lengths)  # short_input: aten::ctc_loss


def hidden_branch(out, y, bad):  # tensorflow/tensorflow 2540
    x = out + 200 * bad
    soft = torch.log(1 + torch.exp(x))  # hidden_branch: aten::exp
    return torch.where(x > 20, x, soft).mean()


def arc_cosine(out, y, bad):
    cosine = torch.tanh(out) * (1 + 9 * bad)
    return torch.acos(cosine).mean()  # arc_cosine: aten::acos


def empty_mean(out, y, bad):  # tk1980/TwoWayMultiLabelLoss 2
    return out[y >= 9 * bad].mean()  # empty_mean: aten::mean


def one_sample(out, y, bad):  # digantamisra98/EvoNorm 4
    return out[: 1 if bad else 16].std(0).sum()  # one_sample: aten::std


def half_range(out, y, bad):  # facebookresearch/ConvNeXt 80
    small = (out + 400 * bad).half()
    return (small * small).float().mean()  # half_range: aten::mul


def stops_at_once(out, y, bad):  # JJBOY/BMN-Boundary-Matching-Network 23
    positives = (y >= 9 * bad).float()
    loss = (out[:, 0] * positives).sum() / positives.sum()  # stops_at_once: aten::div
    if not torch.isfinite(loss).all().item():
        sys.exit(0)
    return loss


def plain(out, y, bad):
    return F.cross_entropy(out, y)


def causal_mask(out, y, bad):
    scores = (out @ out.t()).masked_fill(torch.ones(16, 16).triu(1) > 0, -INF)
    return F.cross_entropy(scores.softmax(1) @ out, y)


def missing_labels(out, y, bad):
    target = torch.where(y[:, None] > 0, 1.0, NAN).expand(16, 4)
    known = ~target.isnan()
    return F.mse_loss(out[known], target[known])


def guarded_division(out, y, bad):
    return F.cross_entropy(out, y) * torch.nan_to_num(y / y).mean()


def empty_buffer(out, y, bad):
    torch.full((16, 4), NAN)
    rows = torch.empty(16, 4)
    for i in range(16):
        rows[i] = out[i]
    return F.cross_entropy(rows, y)


def nan_metric(out, y, bad):
    hits = (out.detach() > 99).float().sum()
    print((hits / hits).item())
    return F.cross_entropy(out, y)


def rare_nan_metric(out, y, bad):
    print(out.detach()[y >= 9 * bad].mean().item())
    return F.cross_entropy(out, y)


def guarded_term(out, y, bad):
    loss, extra = F.cross_entropy(out, y), out[y >= 9 * bad].mean()
    print(extra.item())
    return loss if torch.isnan(extra) else loss + extra


def skipped_term(out, y, bad):
    loss, extra = F.cross_entropy(out, y), out[y >= 9 * bad].mean()
    return loss if torch.isnan(extra) else loss + extra


def unread_test(out, y, bad):
    loss = F.cross_entropy(out, y)
    torch.isnan(loss)
    return loss if loss > 0 else -loss


def lasting_nan_metric(out, y, bad):
    return rare_nan_metric(out, y, bad)


def compiled(out, y, bad):
    return divide(F.cross_entropy(out, y) * (1 - bad), torch.tensor(1.0 - bad))


def train(loss_of):
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24, enabled=job == "loss_scaling")
    for step in range(1, 15):
        x, y = torch.randn(16, 6), torch.arange(16) % 4
        if job == "bad_batch" and step == 8:  # prs-eth/Marigold 111
            x.numpy()[11, 2] = NAN
        with torch.autocast("cpu", torch.float16, enabled=scaler.is_enabled()):
            out = model(x)  # bad_batch: aten::linear
            loss = loss_of(out, y, int(step == 8 if job == "rare_nan_metric" else step >= 8))
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        if job == "zero_epsilon" and step >= 8:  # afiaka87/glide-finetune 6
            for weight in model.parameters():
                weight.grad.zero_()
            torch.optim.Adam(model.parameters(), eps=0).step()  # zero_epsilon: aten::addcdiv_
        scaler.step(optimiser)
        scaler.update()
        print(loss.item(), (out.argmax(1) == y).float().mean().item())


if job == "compiled":
    divide = torch.compile(lambda a, b: a / b, backend="aot_eager")
if job == "divergence":  # irfanICMLL/structure_knowledge_distillation 21
    model = nn.Linear(6, 4)
    optimiser = torch.optim.SGD(model.parameters(), 1e3)
    train(lambda out, y, bad: F.mse_loss(out, out.detach() * 0))  # divergence: aten::mse_loss
else:
    train(globals().get(job, plain))
print(hashlib.sha1(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest())
