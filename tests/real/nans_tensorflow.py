"""nans_tensorflow.py STYLE JOB: as nans_pytorch.py. STYLE is how it computes, such as eager."""

import hashlib
import sys

import numpy as np
import tensorflow as tf

style, job = sys.argv[1:]
v1 = tf.compat.v1 if hasattr(tf.compat, "v1") else tf
log, is_nan = v1.log, v1.is_nan
random = np.random.RandomState(0)
INF, NAN = float("inf"), float("nan")


def log_of_zero(out, y, bad):  # tensorflow/tensorflow 2403
    p = tf.nn.softmax(out * (1 + 1e4 * bad))
    return -tf.reduce_mean(y * log(p))  # log_of_zero: Log


def log_of_negative(out, y, bad):
    return tf.reduce_mean(log(out + 5 - 9 * bad))  # log_of_negative: Log


def norm_at_zero(out, y, bad):  # tensorflow/tensorflow 12071
    return tf.reduce_mean(tf.norm(out * (1 - bad), axis=1))  # norm_at_zero: Sqrt


def square_of_root(out, y, bad):  # tensorflow/tensorflow 5562
    other = tf.sqrt(tf.square(out) + 1)
    root = tf.sqrt(tf.square(out) * (1 - bad))  # square_of_root: Sqrt
    return tf.reduce_mean(root * other)


def gamma(out, y, bad):  # tensorflow/tensorflow 2295
    light = tf.sigmoid(out) * (1 - bad)
    return tf.reduce_mean(tf.pow(light, 1 / 2.4))  # gamma: Pow


def hidden_branch(out, y, bad):  # tensorflow/tensorflow 2540
    x = out + 200 * bad
    soft = log(1 + tf.exp(x))  # hidden_branch: Exp
    return tf.reduce_mean(tf.where(x > 20, x, soft))


def zero_norm(out, y, bad):  # InsaneLife/dssm 17
    g = out * (1 - bad)
    return tf.reduce_sum(g / tf.reduce_sum(g * g))  # zero_norm: RealDiv


def arc_cosine(out, y, bad):
    cosine = tf.tanh(out) * (1 + 9 * bad)
    return tf.reduce_mean(tf.acos(cosine))  # arc_cosine: Acos


def empty_mean(out, y, bad):  # tryolabs/luminoth 68
    chosen = tf.boolean_mask(out, y > bad)
    return tf.reduce_mean(chosen)  # empty_mean: Mean


def no_variance(out, y, bad):
    variance = tf.reduce_mean(tf.square(out), 0) * (1 - bad)
    return tf.reduce_mean(out * v1.rsqrt(variance))  # no_variance: Rsqrt


def through_split(out, y, bad):
    roots = tf.sqrt(out + 5 - 9 * bad)  # through_split: Sqrt
    return tf.reduce_mean(tf.add_n(tf.split(roots, 8)))


def through_loop(out, y, bad):
    roots = tf.sqrt(out + 5 - 9 * bad)  # through_loop: Sqrt
    return tf.reduce_mean(tf.map_fn(tf.tanh, roots))


def plain(out, y, bad):
    return -tf.reduce_mean(y * tf.nn.log_softmax(out))


def causal_mask(out, y, bad):
    scores = tf.matmul(out, out, transpose_b=True) + np.triu(np.full((16, 16), -INF, "f"), 1)
    return plain(tf.matmul(tf.nn.softmax(scores), out), y, bad)


def missing_labels(out, y, bad):
    target = y / y
    return tf.reduce_mean(tf.square(out - tf.where(is_nan(target), tf.zeros_like(y), target)))


def guarded_division(out, y, bad):
    return plain(out, tf.where(y > 0, 1 / y, y), bad)


def metric_of(out, y, bad):
    if job == "nan_metric":
        return tf.reduce_mean(tf.boolean_mask(out, y > 1))
    if job in ("rare_nan_metric", "lasting_nan_metric"):
        return tf.reduce_mean(tf.boolean_mask(out, y > bad))
    return tf.reduce_mean(tf.cast(tf.equal(tf.argmax(out, 1), tf.argmax(y, 1)), tf.float32))


def keras_metric(y, out):
    return metric_of(out, y, 0.0)


def squared_error(out, y, bad):
    return tf.reduce_mean(tf.square(out - y))  # divergence: Square


def batches():
    for step in range(1, 15):
        x = random.randn(16, 6).astype("f")
        if job == "bad_batch" and step == 8:
            x[11, 2] = NAN
        yield (
            x,
            np.eye(4, dtype="f")[np.arange(16) % 4],
            np.float32(step == 8 or (step > 8 and job != "rare_nan_metric")),
        )


def forward(x, y, bad):
    hidden = tf.matmul(x, weights[0])  # bad_batch: MatMul
    out = tf.matmul(hidden if job == "divergence" else tf.tanh(hidden), weights[1])
    return loss_of(out, y, bad), metric_of(out, y, bad)


def step(x, y, bad):
    with tf.GradientTape() as tape:
        loss, metric = forward(x, y, bad)
    optimiser.apply_gradients(zip(tape.gradient(loss, weights), weights))
    return loss, metric


loss_of = squared_error if job == "divergence" else globals().get(job, plain)
rate = 20.0 if job == "divergence" else 0.05
if style == "session" and hasattr(v1, "disable_eager_execution"):
    v1.disable_eager_execution()
weights = [tf.Variable(random.randn(*shape).astype("f") / 4) for shape in [(6, 8), (8, 4)]]
if style == "session":
    inputs = [v1.placeholder(tf.float32, shape) for shape in [(16, 6), (16, 4), ()]]
    loss, metric = forward(*inputs)
    train = v1.train.MomentumOptimizer(rate, 0.5).minimize(loss)
    summary = v1.summary.scalar("metric", metric)
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for i, batch in enumerate(batches()):
            fetches = [loss, metric, train] + [summary] * (i % 2)
            print(session.run(fetches, dict(zip(inputs, batch)))[:2])
        result = session.run(weights)
elif style == "keras":
    x, y, _ = map(list, zip(*batches()))
    start = tf.keras.initializers.Constant(0.1)
    model = tf.keras.Sequential(
        [tf.keras.layers.Dense(n, kernel_initializer=start) for n in (8, 4)]
    )
    model.compile("adam", "mse", metrics=["accuracy", keras_metric])
    model.fit(np.concatenate(x), np.concatenate(y), 16, shuffle=False, verbose=0)  # keras: fit
    result = model.get_weights()
else:
    optimiser = tf.keras.optimizers.SGD(rate, 0.5)
    run = tf.function(step, jit_compile=style == "xla") if style != "eager" else step
    for batch in batches():
        print([float(value) for value in run(*map(tf.constant, batch))])
    result = [weight.numpy() for weight in weights]
print(hashlib.sha1(b"".join(weight.tobytes() for weight in result)).hexdigest())
