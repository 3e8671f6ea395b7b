"""Gives code for TensorFlow 1 the names that it expects, on TensorFlow 2.

`tfguard fix` puts this into the environment. Installed packages still get TensorFlow 2.
"""

import builtins
import functools
import pkgutil
import sys
import types
from typing import Any, Dict, Optional, Sequence

real_import = builtins.__import__


def module_of(name: str, *sources: Any) -> Any:
    module = types.ModuleType(name)
    for source in sources:
        public = (key for key in dir(source) if not key.startswith("_"))
        vars(module).update({key: getattr(source, key) for key in public})
    return module


@functools.lru_cache(maxsize=None)
def tensorflow_1() -> Any:
    import tensorflow
    import tensorflow.compat.v1 as tf
    import tf_slim.nets

    for net in pkgutil.iter_modules(tf_slim.nets.__path__, "tf_slim.nets."):
        if not net.name.endswith("_test"):
            real_import(net.name)
    tf.disable_v2_behavior()
    tf.python = sys.modules["tensorflow.python"]
    tf.core = sys.modules["tensorflow.core"]
    tf.__version__ = tensorflow.__version__
    tf.contrib = module_of("tensorflow.contrib")
    tf.contrib.slim = tf_slim
    tf.contrib.framework = module_of("tensorflow.contrib.framework", tf_slim)
    tf.contrib.framework.nest = tf.nest
    tf.contrib.layers = module_of("tensorflow.contrib.layers", tf_slim)
    tf.contrib.rnn = module_of("tensorflow.contrib.rnn", tf.nn.rnn_cell)
    # These are the places in TensorFlow 1 from which tf_slim was made.
    tf_slim.python = types.SimpleNamespace(slim=tf_slim)
    tf.contrib.layers.python = types.SimpleNamespace(
        layers=module_of("layers", tf_slim, tf_slim.layers)
    )
    tf.contrib.framework.python = types.SimpleNamespace(
        ops=module_of("ops", sys.modules["tf_slim.ops"], tf_slim)
    )
    for name in "static_rnn", "static_bidirectional_rnn", "static_state_saving_rnn":
        setattr(tf.contrib.rnn, name, getattr(tf.nn, name))
    return tf


def redirected_import(
    name: str,
    globals: Optional[Dict[str, Any]] = None,
    locals: Optional[Dict[str, Any]] = None,
    fromlist: Optional[Sequence[str]] = (),
    level: int = 0,
) -> Any:
    top, *parts = name.split(".")
    importer = globals or {}
    file = importer.get("__file__")
    is_jobs = "/site-packages/" not in file if file else importer.get("__name__") == "__main__"
    if top != "tensorflow" or level != 0 or not is_jobs:
        return real_import(name, globals, locals, fromlist or (), level)
    tf = tensorflow_1()
    if parts and parts[0] in ("python", "core", "tools", "compat"):
        module = real_import(name, globals, locals, fromlist or (), level)
    else:
        try:
            module = functools.reduce(getattr, parts, tf)
        except AttributeError:
            raise ImportError(name + " is not in TensorFlow 2") from None
    return module if fromlist else tf


builtins.__import__ = redirected_import  # type: ignore[assignment]
