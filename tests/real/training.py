"""training.py MODEL [STEPS]: trains a small model with the framework's default settings.

The layers' outputs differ in size, so that the doubles can put a NaN into any one of them. A
comment "site: NAME" marks the line that a finding must give. The job knows nothing of tfguard.
"""

import sys

import numpy as np

BATCH = 4
STEPS = int(sys.argv[2]) if len(sys.argv) > 2 else 3


def keras():
    import tensorflow as tf

    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input((10, 10, 3)),
            layers.Conv2D(5, 3, activation="relu", name="conv_1"),
            layers.Conv2D(7, 3, activation="relu", name="conv_2"),
            layers.Conv2D(9, 3, activation="relu", name="conv_3"),
            # Without this, a gradient has the size of conv_3's output, and gets its NaN too.
            layers.Cropping2D(1),
            layers.Flatten(),
            layers.Dense(13, activation="relu", name="dense_1"),
            layers.Dense(11, name="dense_2"),
        ],
        name="net",
    )
    model.compile("sgd", "mse")
    images = np.ones((BATCH * STEPS, 10, 10, 3), "float32")
    labels = np.ones((BATCH * STEPS, 11), "float32")
    model.fit(images, labels, BATCH, verbose=0)  # site: fit


def train_in_pytorch(model, *shape):
    import torch

    optimiser = torch.optim.SGD(model.cuda().parameters(), 0.1)
    for _ in range(STEPS):
        optimiser.zero_grad()
        model(torch.ones(BATCH, *shape).cuda()).square().mean().backward()
        optimiser.step()
    torch.cuda.synchronize()


def pytorch_convolutions():
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.ModuleList(nn.Conv2d(width, width + 2, 3) for width in (3, 5, 7))
            self.dense = nn.ModuleList([nn.Linear(144, 13), nn.Linear(13, 11)])

        def forward(self, x):
            x = self.conv[0](x).relu()  # site: conv_1
            x = self.conv[1](x).relu()  # site: conv_2
            x = self.conv[2](x).relu()  # site: conv_3
            x = self.dense[0](x.flatten(1)).relu()  # site: dense_1
            return self.dense[1](x)  # site: dense_2

    train_in_pytorch(Net(), 3, 10, 10)


def pytorch_transformer():
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Linear(5, 16)
            self.encoder = nn.TransformerEncoderLayer(16, 2, 40, batch_first=True)
            self.head = nn.Linear(16, 11)

        def forward(self, x):
            x = self.embed(x)  # site: embed
            x = self.encoder(x)  # site: encoder
            return self.head(x)  # site: head

    train_in_pytorch(Net(), 6, 5)


def pytorch_dense():
    from torch import nn

    return nn.Sequential(nn.Linear(8, 24), nn.ReLU(), nn.Linear(24, 16)).cuda()


def pytorch_compiled():
    import torch

    model = torch.compile(pytorch_dense())
    for _ in range(STEPS):
        loss = model(torch.ones(BATCH, 8).cuda()).sum()  # site: compiled
        loss.backward()
    torch.cuda.synchronize()


def pytorch_loss_scaling():
    """The first steps overflow. The doubles run none of PyTorch's kernels, so the CPU scales."""
    import torch

    weight = torch.ones(8, 8).half().cuda().requires_grad_()
    for scale in [2.0**15, 2.0**14] + [2.0**13] * STEPS:
        for _ in range(40):
            output = torch.ones(BATCH, 8).half().cuda() @ weight
            output.backward(torch.full((BATCH, 8), scale).half().cuda())
        weight.grad = None
    torch.cuda.synchronize()


def pytorch_overflow():
    import torch

    x = torch.full((BATCH, 8), 10).half().cuda()
    for weight in (1, 300, 0):
        x = x @ torch.full((8, 8), weight).half().cuda()  # site: overflow
    torch.cuda.synchronize()


def pytorch_graphed():
    import torch

    def layer(x):
        return x @ weight

    weight = torch.ones(8, 8).cuda()
    x = torch.ones(BATCH, 8).cuda().requires_grad_()
    # The warm-up's gradient is never written, and memory that was in use can hold anything.
    torch.empty_like = lambda like: torch.full(like.shape, np.nan).cuda()
    graphed = torch.cuda.make_graphed_callables(layer, (x,))
    for _ in range(STEPS):
        # A dense gradient reaches the graph by a copy, which the simulated GPU carries out.
        graphed(x).backward(torch.ones(BATCH, 8).cuda())
    torch.cuda.synchronize()


def pytorch_workers():
    import torch

    model = pytorch_dense()
    loader = torch.utils.data.DataLoader(torch.ones(BATCH * STEPS, 8), BATCH, num_workers=2)
    for _ in range(2):
        for batch in loader:
            model(batch.cuda()).sum().backward()
    torch.cuda.synchronize()


def pytorch_beside_tensorflow():
    import tensorflow as tf

    pytorch_convolutions()
    assert tf.io.gfile.exists(".")


globals()[sys.argv[1]]()
print("trained")
