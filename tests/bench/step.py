"""step.py FRAMEWORK WAY: for each line of input, prints the CPU time of a few training steps.

The model has six dense layers of 128, and the job reads its loss at every step.
"""

import sys
import time

import numpy as np

framework, way = sys.argv[1:]
x = np.random.RandomState(0).randn(64, 128).astype("f")

if framework == "pytorch":
    import torch

    torch.set_num_threads(1)
    torch.autograd.set_detect_anomaly(way == "own-check")
    layers = [one for _ in range(6) for one in (torch.nn.Linear(128, 128), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers)
    optimiser, batch = torch.optim.SGD(model.parameters(), 1e-4), torch.from_numpy(x)

    def step():
        optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch)
        loss.backward()
        optimiser.step()
        return loss

else:
    import tensorflow as tf

    if way == "own-check":
        tf.debugging.enable_check_numerics()
    model = tf.keras.Sequential([tf.keras.layers.Dense(128, "relu") for _ in range(6)])
    optimiser, batch = tf.keras.optimizers.SGD(1e-4), tf.constant(x)

    @tf.function
    def step(batch=batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch) - batch))
        optimiser.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
        return loss


for _ in sys.stdin:
    start = time.process_time()
    for _ in range(10):
        step().item() if framework == "pytorch" else step().numpy()
    print(time.process_time() - start, flush=True)
