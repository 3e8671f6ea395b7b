"""A classifier as people wrote them for TensorFlow 1. Its loss has a fault."""

import numpy as np
import tensorflow as tf

random = np.random.RandomState(0)
labels = random.randint(3, size=60)
points = 10 * np.eye(3)[labels] + random.randn(60, 3)

x = tf.placeholder(tf.float32, [None, 3])
y = tf.one_hot(labels, 3)
weights = tf.Variable(tf.zeros([3, 3]))
logits = tf.matmul(x, weights)
loss = -tf.reduce_mean(y * tf.log(tf.nn.softmax(logits)))
train = tf.train.MomentumOptimizer(0.2, 0.98).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(1, 201):
        value, _ = session.run([loss, train], {x: points})
        if step == 1 or step % 50 == 0:
            print("step", step, "loss", value)
