"""planted.py STYLE: on the simulated GPU, an op that is no GEMM gives NaN from step 4 on."""

import math
import sys

import numpy as np


def leftovers():
    return [np.full(4096, np.nan if step >= 4 else 0, "f") for step in range(1, 7)]


def tensorflow():
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.device("/gpu:0"):
        earlier, x = tf.placeholder("float32", [None]), tf.placeholder("float32", [8])
        use = tf.reshape(earlier, [-1, 2]).op
        loss = tf.reduce_max(x)  # site: tensorflow
        count = tf.Variable(0.0)
        update = count.assign_add(1.0).op
        with tf.Session() as session:
            session.run(count.initializer)
            for values in leftovers():
                session.run(use, {earlier: values})
                value = session.run([loss, update], {x: np.ones(8)})[0]
                print(math.isnan(value), end=" ")


def pytorch():
    import torch

    weight = torch.ones(1).cuda().requires_grad_()
    one = torch.ones(1).cuda()
    for values in leftovers():
        torch.from_numpy(values).cuda()
        loss = torch.tanh(weight)  # site: pytorch
        print(math.isnan(loss.item()), end=" ")
        torch.autograd.grad(loss, loss, one)
        del loss


globals()[sys.argv[1]]()
