// The messages that jobs die with. A more specific row stands before a more general one. The
// address above a row is a public report that shows the message.
#pragma once

#include "forensics/knowledge/symptoms.h"

namespace tfguard {

// clang-format off
inline std::span<const Symptom> all_symptoms() { static const Symptom kRows[] = {
  // https://github.com/tensorflow/tensorflow/issues/40236
  {"tf-contrib", "No module named 'tensorflow.contrib|module 'tensorflow' has no attribute 'contrib'|module 'tensorflow.compat.v1' has no attribute 'contrib'|cannot "
   "import name 'contrib' from 'tensorflow'",
   "The code uses tf.contrib, which only TensorFlow 1 has.", "tf1-code"},
  // https://github.com/tensorflow/tensorflow/issues/32790
  {"tf-examples", "No module named 'tensorflow.examples.tutorials|No module named 'tensorflow.examples'",
   "The code imports the tutorial helpers that came with TensorFlow 1.", "tf1-code"},
  // https://github.com/tensorflow/tensorflow/issues/46047
  {"tf1-graph-names", "module 'tensorflow' has no attribute '{placeholder sparse_placeholder Session InteractiveSession ConfigProto GPUOptions RunOptions GraphDef GraphKeys "
   "variable_scope get_variable AUTO_REUSE global_variables local_variables trainable_variables initialize_all_variables variables_initializer "
   "get_collection add_to_collection assign}'",
   "The code builds a graph or a session with names that TensorFlow 2 no longer has.", "tf1-code"},
  // https://github.com/keras-team/keras/issues/13812
  {"tf1-default-graph", "module 'tensorflow' has no attribute '{get_default_graph reset_default_graph get_default_session}'",
   "The code, or an old Keras under it, asks for the default graph of TensorFlow 1.", "tf1-code"},
  // https://github.com/tensorflow/tensorflow/issues/30070
  {"tf1-other-names", "module 'tensorflow' has no attribute '{set_random_seed flags app logging log gfile python_io layers random_normal random_uniform random_shuffle "
   "random_crop truncated_normal multinomial to_float to_int32 to_int64 py_func enable_eager_execution FixedLenFeature VarLenFeature parse_single_example "
   "decode_raw read_file TFRecordReader sparse_tensor_dense_matmul sparse_retain sparse_to_dense matrix_band_part rsqrt ceil is_nan check_numerics "
   "Dimension glorot_uniform_initializer variance_scaling_initializer}'|cannot import name 'set_random_seed' from 'tensorflow'",
   "The code uses a name of TensorFlow 1 that TensorFlow 2 has moved or removed.", "tf1-code"},
  // https://github.com/google-research/bert/issues/1140
  {"tf1-submodule-names", "_api.v2.train' has no attribute '{Optimizer AdamOptimizer GradientDescentOptimizer MomentumOptimizer RMSPropOptimizer AdagradOptimizer "
   "AdadeltaOptimizer Saver Supervisor SessionRunHook MonitoredTrainingSession NewCheckpointReader exponential_decay piecewise_constant get_global_step "
   "get_or_create_global_step import_meta_graph init_from_checkpoint string_input_producer slice_input_producer shuffle_batch start_queue_runners}'|"
   "_api.v2.nn' has no attribute '{rnn_cell dynamic_rnn bidirectional_dynamic_rnn xw_plus_b "
   "softmax_cross_entropy_with_logits_v2 fused_batch_norm}'|_api.v2.image' has no attribute '{resize_images resize_bilinear resize_nearest_neighbor "
   "resize_bicubic}'|summary' has no attribute '{FileWriter merge_all}'|Dataset' object has no attribute '{make_one_shot_iterator "
   "make_initializable_iterator}'|reduce_...unexpected keyword argument 'keep_dims'",
   "The code uses an optimiser, a saver or another part of TensorFlow 1 that TensorFlow 2 has replaced.", "tf1-code"},
  // https://github.com/tensorflow/models/issues/10031
  {"tf1-eager", "is not compatible with eager execution|not supported when eager execution is enabled|The Session graph is empty|should be a function when eager "
   "execution is enabled|Attempting to capture an EagerTensor without building a function",
   "The code expects a graph, but TensorFlow runs each op at once.", "eager-mode tf1-code"},
  // https://github.com/Kamlesh364/Mask-RCNN-TF2.7.0-keras2.7.0/issues/15
  {"tf1-keras-symbolic", "Could not build a TypeSpec for...KerasTensor|Could not build a TypeSpec for|Tried to convert 'shape' to a tensor and failed...None values not "
   "supported",
   "A Keras model mixes layers with plain TensorFlow ops in a way that worked in TensorFlow 1.", "tf1-code"},
  // https://github.com/tensorflow/tensorflow/issues/76349
  {"tf-estimator", "module 'tensorflow' has no attribute 'estimator'|compat.v1' has no attribute 'estimator'|cannot import name 'estimator' from 'tensorflow|No module "
   "named 'tensorflow.python.estimator'",
   "The code uses Estimators, which TensorFlow 2.16 removed.", "tf-estimator-code package-conflict"},
  // https://github.com/tensorflow/tensorflow/issues/45954
  {"tf2-names", "config' has no attribute '{list_physical_devices set_visible_devices}'|module 'tensorflow' has no attribute '{config function}'|_api.v1.random' has "
   "no attribute 'set_seed'|No module named 'tensorflow.compat.v2'|_api.v1.summary' has no attribute 'create_file_writer'",
   "The code uses a name that came with TensorFlow 2, and the installed TensorFlow is older.", "tf2-code shadowed-import"},
  // https://github.com/tensorflow/tensorflow/issues/36595
  {"tensor-has-no-value", "'Tensor' object has no attribute 'numpy'|'SymbolicTensor' object has no attribute 'numpy'|Tensor objects are only iterable when eager execution is "
   "enabled",
   "The code asks for the value of a tensor that is only a node of a graph.", "tf2-code graph-tensor"},
  // https://github.com/tflearn/tflearn/issues/814
  {"tf0-names", "module 'tensorflow' has no attribute '{scalar_summary histogram_summary image_summary merge_all_summaries merge_summary pack unpack mul sub neg "
   "select batch_matmul}'|'module' object has no attribute '{scalar_summary histogram_summary merge_all_summaries}'|train' has no attribute "
   "'SummaryWriter'|Expected int32, got list containing Tensors of type '_Message'|Only call...cross_entropy_with_logits with named arguments",
   "The code uses a name or an order of arguments from before TensorFlow 1.0.", "tf0-code"},
  // https://github.com/amolchanov86/quad_sim2multireal/issues/4
  {"tf-name-missing", "module 'tensorflow' has no attribute",
   "The installed TensorFlow lacks a name that the code uses.", "misspelt-name tf1-code tf2-code shadowed-import"},
  // https://github.com/matterport/Mask_RCNN/issues/2783
  {"keras-engine-layer", "module 'keras.engine' has no attribute 'Layer'|cannot import name '{Layer InputSpec}' from 'keras.engine'|No module named 'keras.engine.topology'|"
   "cannot import name 'BatchNormalization' from 'keras.layers.normalization'",
   "The code takes a class from an inner module of Keras that had it only up to Keras 2.4.", "keras-2-4-code"},
  // https://github.com/matterport/Mask_RCNN/issues/3024
  {"keras-engine", "No module named 'keras.engine'",
   "The code imports keras.engine, which Keras 2.13 made private.", "keras-2-12-code keras-2-4-code"},
  // https://github.com/lukas/ml-class/issues/76
  {"keras-inner-modules", "cannot import name 'np_utils' from 'keras.utils'|No module named '{keras.utils.np_utils keras.utils.generic_utils keras.utils.vis_utils "
   "keras.utils.data_utils keras.utils.layer_utils keras.layers.core keras.layers.convolutional keras.layers.normalization keras.layers.pooling}'|No "
   "module named 'keras.wrappers",
   "The code imports an inner module of Keras that is gone since Keras 2.13.", "keras-2-12-code"},
  // https://github.com/serengil/deepface/issues/602
  {"keras-layer-modules", "No module named '{keras.layers.merge keras.layers.advanced_activations keras.layers.recurrent keras.layers.embeddings keras.layers.wrappers}'",
   "The code imports layers from a module that Keras 2.9 removed.", "keras-2-8-code"},
  // https://github.com/Shawn-Shan/fawkes/issues/166
  {"keras-preprocessing-names", "module 'keras.preprocessing.image' has no attribute '{img_to_array load_img}'|cannot import name '{img_to_array load_img array_to_img}' from "
   "'keras.preprocessing.image'|cannot import name 'pad_sequences' from 'keras.preprocessing.sequence'",
   "Keras 2.9 to 2.12 keep this function in keras.utils only.", "keras-2-8-code"},
  // https://github.com/eriklindernoren/Keras-GAN/issues/257
  {"keras-optimizer-import", "cannot import name '{Adam SGD RMSprop}' from 'keras.optimizers'|module 'keras.optimizers' has no attribute '{Adam SGD RMSprop}'|cannot import name "
   "'{to_categorical plot_model}' from 'keras.utils'",
   "This release of Keras does not offer the name where older ones did.", "keras-2-4-code"},
  // https://github.com/keras-team/keras/issues/12649
  {"keras-dim-ordering", "keras.backend' has no attribute '{image_dim_ordering set_image_dim_ordering control_flow_ops tf}'",
   "The code uses a name that keras.backend had only up to Keras 2.2.4.", "keras-2-2-code"},
  // https://github.com/OlafenwaMoses/ImageAI/issues/596
  {"keras-session", "keras.backend' has no attribute '{get_session set_session tensorflow_backend}'|session` is not available when using TensorFlow 2|No module named "
   "'{keras.backend.tensorflow_backend keras.legacy.interfaces}'",
   "The code reaches for the session or the back end of the Keras that ran on TensorFlow 1.", "tf1-code keras-2-3-code"},
  // https://github.com/keisen/tf-keras-vis/issues/52
  {"keras-backend-names", "keras.backend' has no attribute '{abs batch_dot cast clip concatenate constant dot equal eval exp expand_dims flatten function get_value "
   "gradients identity int_shape learning_phase log max maximum mean min minimum ndim permute_dimensions placeholder pow random_normal reshape round "
   "set_learning_phase set_value shape sigmoid softmax sqrt square sum tanh variable}'",
   "The code uses a function that keras.backend no longer has.", "keras2-code keras-2-3-code"},
  // https://github.com/kuleshov/audio-super-res/issues/52
  {"keras1-names", "cannot import name 'Merge' from 'keras|Keyword argument not understood:', '{border_mode init W_regularizer subsample dim_ordering}'|unexpected "
   "keyword argument '{nb_epoch samples_per_epoch}'",
   "The code uses a layer or an argument of Keras 1.", "keras1-code"},
  // https://github.com/keras-team/keras/issues/15838
  {"keras-predict-classes", "'Sequential' object has no attribute '{predict_classes predict_proba}'",
   "The code calls a method that TensorFlow 2.6 removed from Keras models.", "predict-classes"},
  // https://github.com/rstudio/keras3/issues/1352
  {"keras-legacy-optimizer", "is deprecated in the new Keras optimizer|object has no attribute 'get_updates'|The optimizer cannot recognize variable",
   "The code was written for the optimisers that TensorFlow 2.11 replaced.", "old-optimizers"},
  // https://github.com/philipperemy/keras-tcn/issues/284
  {"keras3-arguments", "Argument(s) not recognized: {'lr'|keras.optimizers.legacy` is not supported in Keras 3|is not available with Keras 3|Unrecognized keyword arguments "
   "passed to...'{input_length batch_input_shape weights time_major}'|fit() got an unexpected keyword argument '{workers use_multiprocessing max_queue_size}'",
   "The code passes an argument, or uses a part of Keras 2, that Keras 3 refuses.", "keras2-code"},
  // https://github.com/keras-team/keras/issues/19225
  {"keras3-names", "object has no attribute '{fit_generator predict_generator evaluate_generator}'|cannot import name 'ImageDataGenerator' from "
   "'keras.preprocessing.image'|No module named 'keras.preprocessing.text'",
   "The code uses a method or a helper that Keras 3 removed.", "keras2-code"},
  // https://github.com/taipingeric/yolo-v4-tf.keras/issues/27
  {"keras3-tensor", "A KerasTensor cannot be used as input to a TensorFlow function",
   "The code applies a TensorFlow op to the output of a layer, which only Keras 2 allowed.", "keras2-code"},
  // https://github.com/unicode-org/lstm_word_segmentation/issues/28
  {"keras3-file-format", "Keras 3 only supports V3|filepath provided must end in `.keras`|must end in `.weights.h5`|Invalid filepath extension for saving|Could not locate "
   "function 'mse'",
   "Keras 3 does not read or write the model file the way that Keras 2 did.", "keras2-code"},
  // https://github.com/tensorflow/addons/issues/2865
  {"keras3-addons", "No module named '{keras.src.engine keras.__internal__}'|Your currently installed version of Keras is Keras 3",
   "An add-on, such as TensorFlow Addons, needs Keras 2.", "keras2-code package-conflict"},
  // https://github.com/gee-community/qgis-earthengine-plugin/issues/126
  {"protobuf", "Descriptors cannot not be created directly|Descriptors cannot be created directly|Protobuf Gencode",
   "The installed protobuf does not fit the framework.", "package-conflict", Topic::kPackages},
  // https://github.com/MisEty/RTG-SLAM/issues/9
  {"numpy-binary", "_ARRAY_API not found|compiled using NumPy 1.x|Numpy is not available|numpy.dtype size changed|multiarray failed to import",
   "The installed NumPy does not fit the framework, or one of its add-ons.", "package-conflict numpy1-code", Topic::kPackages},
  // https://github.com/actigraph/agcounts/issues/28
  {"numpy2-names", "was removed in the NumPy",
   "The code, or a package under it, uses a name that NumPy 2 removed.", "numpy1-code package-conflict", Topic::kPackages},
  // https://github.com/tensorflow/tensorflow/issues/62832
  {"numpy-aliases", "module 'numpy' has no attribute '{float int bool object str complex long unicode typeDict asscalar}'",
   "The code, or the framework, uses a name that NumPy has removed, such as np.float or np.object.", "numpy-1-23-code package-conflict numpy1-code", Topic::kPackages},
  // https://github.com/tensorflow/tensorflow/issues/62832
  {"numpy-name-missing", "module 'numpy' has no attribute",
   "The installed NumPy lacks a name that the code uses.", "misspelt-name package-conflict numpy1-code numpy-1-23-code", Topic::kPackages},
  // https://github.com/keras-team/keras/issues/14687
  {"numpy-symbolic", "Cannot convert a symbolic Tensor...numpy",
   "NumPy was given a tensor that has no value yet, often by an old TensorFlow itself.", "package-conflict graph-tensor", Topic::kPackages},
  // https://github.com/princeton-nlp/SimCSE/issues/276
  {"numpy-ragged", "The requested array has an inhomogeneous shape",
   "The code makes one array from rows of different lengths, which NumPy allowed before 1.24.", "uneven-rows numpy-1-23-code"},
  // https://github.com/TUW-GEO/ismn/issues/10
  {"numpy-pickle", "Object arrays cannot be loaded when allow_pickle",
   "NumPy no longer loads Python objects from a file unless the code allows it.", "numpy-pickle"},
  // https://github.com/matterport/Mask_RCNN/issues/2594
  {"h5py-decode", "'str' object has no attribute 'decode'",
   "The code expects bytes and gets text, most often when an old Keras reads weights with h5py 3.", "package-conflict h5py2-code python2-code", Topic::kPackages},
  // https://github.com/pytorch/pytorch/issues/122494
  {"package-pair", "operator torchvision::|compiled with different CUDA|jaxlib version...incompatible|jaxlib is version|Keras requires TensorFlow|Another metric with the "
   "same name|module 'ml_dtypes' has no",
   "Two packages that must be of matching releases are not.", "package-conflict", Topic::kPackages},
  // https://github.com/anishathalye/neural-style/issues/151
  {"scipy-images", "module 'scipy.misc' has no attribute '{imread imresize imsave toimage imrotate bytescale}'|cannot import name '{imread imresize imsave toimage}' from "
   "'scipy|module 'scipy.ndimage' has no attribute 'imread'",
   "The code uses an image function that SciPy 1.3 removed, and that older ones have only with Pillow.", "scipy-images no-pillow"},
  // https://github.com/ZeroRin/BertGCN/issues/19
  {"scipy-arpack", "No module named 'scipy.sparse.linalg.eigen.arpack'",
   "The code imports eigsh from an inner module that SciPy 1.8 made private.", "scipy-arpack"},
  // https://github.com/networkx/networkx/issues/7239
  {"networkx-names", "module 'networkx' has no attribute '{from_numpy_matrix to_numpy_matrix from_scipy_sparse_matrix to_scipy_sparse_matrix read_gpickle write_gpickle}'",
   "The code uses a function that NetworkX 3 removed.", "networkx2-code"},
  // https://github.com/cmubig/Frida/issues/11
  {"pillow-names", "module 'PIL.Image' has no attribute '{ANTIALIAS LINEAR CUBIC}'|'ImageDraw' object has no attribute 'textsize'|Font' object has no attribute 'getsize'",
   "The code uses a name that Pillow 10 removed.", "pillow9-code"},
  // https://github.com/salesforce/ctrl/issues/26
  {"gast-names", "module 'gast' has no attribute '{Num Str Ellipsis}'",
   "The AutoGraph of an old TensorFlow needs an older gast.", "gast-too-new package-conflict"},
  // https://github.com/xingyizhou/CenterTrack/issues/74
  {"sklearn-names", "No module named 'sklearn.utils.linear_assignment_'|cannot import name 'linear_assignment_' from 'sklearn|cannot import name '{joblib six}' from "
   "'sklearn.externals'|No module named '{sklearn.externals.joblib sklearn.externals.six}'",
   "The code imports a module that scikit-learn 0.23 removed.", "sklearn-0-22-code"},
  // https://github.com/PaddlePaddle/Serving/issues/1444
  {"yaml-loader", "missing 1 required positional argument: 'Loader'",
   "The code calls yaml.load without the argument that PyYAML 6 requires.", "pyyaml5-code"},
  // https://github.com/nealyip/tls_client_handshake_pure_python/issues/7
  {"python-collections", "module 'collections' has no attribute '{Iterable Mapping MutableMapping Sequence MutableSequence MutableSet Callable Sized Hashable}'|cannot import "
   "name '{Iterable Mapping MutableMapping Sequence Callable Sized}' from 'collections'",
   "The code uses a name that Python 3.10 keeps in collections.abc only.", "python-3-9-code"},
  // https://github.com/huggingface/transformers/issues/31174
  {"python-distutils", "No module named 'distutils'",
   "The code imports distutils, which Python 3.12 removed.", "no-distutils"},
  // https://github.com/hacksider/Deep-Live-Cam/issues/937
  {"python-imp", "No module named 'imp'",
   "The code imports imp, which Python 3.12 removed.", "python-3-11-code"},
  // https://github.com/mouna99/dien/issues/50
  {"python2-code", "No module named '{cPickle cStringIO StringIO urllib2 ConfigParser}'|Missing parentheses in call to 'print'|name 'xrange' is not defined|name "
   "'unicode' is not defined|name 'basestring' is not defined|name 'raw_input' is not defined|object has no attribute 'has_key'|'dict' object has no "
   "attribute '{iteritems itervalues}'",
   "The code uses something that only Python 2 has.", "python2-code"},
  // https://github.com/pytorch/pytorch/issues/102410
  {"torch-six", "No module named 'torch._six'|module 'torch' has no attribute '_six'",
   "The code imports an inner module that PyTorch 2 removed.", "torch1-code"},
  // https://github.com/0Xiaohei0/LocalAIVtuber/issues/51
  {"torch-weights-only", "Unsupported global: GLOBAL",
   "torch.load refused a file that holds more than tensors, as it does by default since PyTorch 2.6.", "torch-weights-only"},
  // https://github.com/XPixelGroup/BasicSR/issues/663
  {"torchvision-functional-tensor", "No module named 'torchvision.transforms.functional_tensor'",
   "The code imports a module that torchvision 0.17 made private.", "torchvision-0-16-code"},
  // https://github.com/sail-sg/metaformer/issues/12
  {"torch-local-rank", "unrecognized arguments: --local-rank",
   "The launcher passes the rank in an option that the script does not know.", "local-rank-option"},
  // https://github.com/jax-ml/jax/issues/22990
  {"jax-key-array", "module 'jax.random' has no attribute '{KeyArray PRNGKeyArray}'",
   "The code uses a type that JAX 0.4.24 removed.", "jax-0-4-23-code"},
  // https://github.com/waymo-research/waymax/pull/77
  {"jax-tree-map", "was removed in JAX v0.6|module 'jax' has no attribute '{tree_map tree_leaves tree_flatten tree_unflatten}'",
   "The code uses a name that JAX 0.6 removed.", "jax-0-5-code"},
  // https://github.com/NVlabs/stylegan2-ada/issues/11
  {"nvcc-missing", "nvcc: not found|nvcc: command not found|nvcc: No such file or directory|No such file or directory...bin/nvcc|nvcc binary could not be located",
   "The job compiles its own GPU code, and did not find CUDA's compiler.", "no-nvcc"},
  // https://github.com/pytorch/extension-cpp/issues/26
  {"cuda-home-unset", "CUDA_HOME environment variable is not set|CUDA_HOME does not exist",
   "PyTorch found no CUDA toolkit to build an extension with.", "no-nvcc cpu-fallback"},
  // https://github.com/endernewton/tf-faster-rcnn/issues/352
  {"gcc-too-new", "unsupported GNU version|is greater than the maximum required version by CUDA",
   "This CUDA toolkit refuses the machine's newer C++ compiler.", "gcc-too-new"},
  // https://github.com/rosinality/stylegan2-pytorch/issues/355
  {"nvcc-architecture", "Unsupported gpu architecture|is not defined for option 'gpu-architecture'|Unknown CUDA arch",
   "The compiler does not know the GPU architecture that the build asks for.", "nvcc-lacks-gpu gpu-unsupported"},
  // https://github.com/pytorch/pytorch/issues/73047
  {"nvcc-torch-mismatch", "mismatches the version that was used to compile",
   "The CUDA toolkit that would build the extension is not of PyTorch's CUDA version.", "nvcc-mismatch"},
  // https://github.com/CSAILVision/unifiedparsing/issues/12
  {"ninja-missing", "Ninja is required to load C++ extension|No such file or directory: 'ninja'",
   "PyTorch needs the build tool ninja to compile an extension.", "no-ninja"},
  // https://github.com/CoinCheung/pytorch-loss/issues/36
  {"thc-header", "THC/THC.h: No such file|'THC/THC.h' file not found",
   "The extension includes a header that PyTorch 1.11 removed.", "torch-1-10-code"},
  // https://github.com/apple/ml-cross-entropy/issues/5
  {"compiler-missing", "Failed to find C compiler|No working C++ compiler found|Command '['which', 'c++']' returned non-zero",
   "Triton or PyTorch must compile code while the job runs, and found no compiler.", "no-compiler"},
  // https://github.com/NVlabs/stylegan2-ada/issues/11
  {"op-build-failed", "NVCC returned an error|Error building extension|Error compiling objects for extension|Command '['ninja', '-v']' returned non-zero",
   "The job could not compile its own op, and the compiler's first error says why.", "no-nvcc gcc-too-new nvcc-lacks-gpu no-compiler"},
  // https://github.com/horovod/horovod/issues/1034
  {"horovod-not-built", "Extension horovod...has not been built",
   "Horovod was installed without its part for this framework.", "horovod-unbuilt"},
  // https://github.com/tensorflow/tensorflow/issues/17411
  {"illegal-instruction", "Illegal instruction (core dumped)|was compiled to use AVX instructions|built using AVX instructions",
   "The build uses instructions that this processor lacks.", "cpu-unsupported"},
  // https://github.com/statgen/pheweb/issues/114
  {"libstdcxx-too-old", "GLIBCXX_...not found|CXXABI_...not found",
   "The C++ runtime that was loaded is too old.", "libstdcxx-too-old", Topic::kLoading},
  // https://github.com/open-mmlab/mmcv/issues/2182
  {"glibc-too-old", "GLIBC_2...not found",
   "The machine's C library is too old for this build.", "glibc-too-old", Topic::kLoading},
  // https://github.com/tensorflow/tensorflow/issues/37606
  {"cudnn-version", "Loaded runtime CuDNN library|cuDNN version incompatibility|Outdated cuDNN installation",
   "The cuDNN that was loaded is not a version that the framework accepts.", "cudnn-mismatch"},
  // https://github.com/facebookresearch/detectron2/issues/3105
  {"driver-missing", "libcuda.so.1: cannot open|Found no NVIDIA driver|kernel driver does not appear to be running",
   "NVIDIA's driver is not visible to the job.", "driver-missing library-off-path no-gpu-granted"},
  // https://github.com/NVIDIA/cutlass/issues/1636
  {"driver-stub", "driver is a stub library",
   "The job loaded a libcuda.so.1 that is only for linking.", "driver-stub"},
  // https://github.com/NVIDIA/ubuntu-packaging-nvidia-driver/issues/3
  {"driver-mismatch", "Driver/library version mismatch|does not match DSO version|unsupported display driver|forward compatibility was attempted",
   "The driver's library and its kernel module are of different versions.", "driver-mismatch"},
  // https://github.com/NVIDIA/nvidia-docker/issues/400
  {"driver-insufficient", "driver version is insufficient|driver on your system is too old",
   "The job found no driver that is new enough, or no driver at all.", "driver-too-old driver-missing driver-stub"},
  // https://github.com/haotian-liu/LLaVA/issues/1418
  {"ptx-too-new", "compiled with an unsupported toolchain|a PTX JIT compilation failed",
   "The driver is too old to compile this GPU code.", "driver-too-old gpu-unsupported"},
  // https://github.com/tensorflow/tensorflow/issues/47058
  {"no-kernel-image", "no kernel image is available|is not compatible with the current PyTorch|invalid device function|invalid value for --gpu-architecture|Ignoring visible "
   "gpu device|device kernel image is invalid",
   "The build has no code for this GPU.", "gpu-unsupported"},
  // https://github.com/tensorflow/tensorflow/issues/62320
  {"ptx-jit", "will be jit-compiled from PTX",
   "The build has no compiled code for this GPU.", "gpu-jit gpu-unsupported"},
  // https://github.com/jax-ml/jax/issues/6323
  {"xla-tools", "libdevice not found|Can't find libdevice|No PTX compilation provider|Couldn't invoke ptxas|Failed to launch ptxas|ptxas does not support|JIT "
   "compilation failed",
   "XLA lacks a tool that it needs to compile for the GPU.", "xla-tools-missing", Topic::kXlaTools},
  // https://github.com/jax-ml/jax/issues/25718
  {"ptxas-too-old", "Unsupported .version ... current version is|ptxas too old",
   "XLA has found a ptxas that is older than the code that it generates.", "xla-tools-missing", Topic::kXlaTools},
  // https://github.com/pytorch/pytorch/issues/129351
  {"python-headers", "Python.h: No such file|CalledProcessError: Command ... main.c'|CalledProcessError: Command ... cuda_utils.c'",
   "The job could not compile a module for Python.", "no-python-headers no-libcuda-link"},
  // https://github.com/david-gpu/srez/issues/35
  {"graph-too-large", "GraphDef cannot be larger than 2GB|Cannot serialize protocol buffer of type tensorflow.GraphDef|Cannot create a tensor proto whose content is larger",
   "The graph has grown past the 2 GB that TensorFlow can store.", "graph-grows", Topic::kOther},
  // https://github.com/keras-team/keras/issues/10431
  {"other-graph", "is not an element of this graph",
   "The tensor belongs to another graph than the session's.", "other-graph", Topic::kOther},
  // https://github.com/onnx/tensorflow-onnx/issues/2245
  {"ml-dtypes", "module 'ml_dtypes' has no attribute 'float8_e4m3b11'|Unable to convert function return value to a Python type! The signature was () -> handle",
   "TensorFlow could not register its types, because NumPy or ml_dtypes does not fit it.", "package-conflict numpy1-code ml-dtypes-too-new", Topic::kPackages},
  // https://github.com/sglvladi/TensorFlowObjectDetectionTutorial/issues/115
  {"protobuf-builder", "cannot import name 'builder' from 'google.protobuf.internal'",
   "Generated code needs a newer protobuf.", "protobuf-3-20"},
  // https://github.com/tensorflow/models/issues/11192
  {"protobuf-runtime-version", "cannot import name 'runtime_version' from 'google.protobuf'",
   "Generated code needs a newer protobuf.", "protobuf-5-27"},
  // https://github.com/protocolbuffers/protobuf/issues/14880
  {"protobuf-bases", "TypeError: bases must be types",
   "The compiled part of protobuf could not start.", "protobuf-native"},
  // https://github.com/tensorflow/tensorflow/issues/63849
  {"keras3-foreign-layer", "Only instances of `keras.Layer` can be added to a Sequential model. Received: <tensorflow_hub|Only instances of `keras.Layer` can be added to a "
   "Sequential model. Received: <tf_keras|Only instances of `keras.Layer` can be added to a Sequential model. Received: <tensorflow_probability",
   "The layer is one of Keras 2, and the model one of Keras 3.", "keras2-code"},
  // https://github.com/tensorflow/tensorflow/issues/60203
  {"xla-unsupported-op", "Detected unsupported operations when trying to compile graph|OpKernel for XLA_GPU_JIT devices|OpKernel for XLA_CPU_JIT devices|must be a compile-time "
   "constant",
   "The job asks XLA to compile an op that XLA cannot compile.", "xla-lacks-op"},
  // https://github.com/triton-lang/triton/issues/8182
  {"triton-resources", "out of resource: shared memory",
   "A Triton kernel needs more on-chip memory than this GPU has.", "triton-block-too-large"},
  // https://github.com/Thinklab-SJTU/R3Det_Tensorflow/issues/78
  {"library-damaged", "invalid ELF header|file too short|wrong ELF class",
   "A library's file is not what its name says.", "library-damaged", Topic::kLoading},
  // https://github.com/conda-forge/pytorch-cpu-feedstock/issues/350
  {"executable-stack", "cannot enable executable stack",
   "glibc 2.41 and later refuse a library that asks for an executable stack, as some old builds do.", "executable-stack", Topic::kLoading},
  // https://github.com/yoraish/mmd/issues/3
  {"mkl-symbol", "undefined symbol: iJIT_NotifyEvent|undefined symbol: iJIT_IsProfilingActive",
   "Conda's PyTorch needs a function that newer releases of MKL lack.", "mkl-too-new"},
  // https://github.com/CharlesShang/TFFRCNN/issues/108
  {"op-not-linked", "undefined symbol: _ZTIN10tensorflow8OpKernelE",
   "A custom op was built without a link to TensorFlow's own library.", "op-unlinked"},
  // https://github.com/hosang/gossipnet/issues/3
  {"undefined-cxx-symbol", "undefined symbol: _Z",
   "A C++ library lacks a function that another file needs.", "package-conflict cxx-abi-mismatch library-mixed"},
  // https://github.com/pytorch/pytorch/issues/134929
  {"undefined-symbol", "undefined symbol",
   "A library lacks a function that another file needs, and the file that the message names is rarely the wrong one.", "library-mixed package-conflict", Topic::kLoading},
  // https://github.com/amdegroot/ssd.pytorch/issues/525
  {"libgl-missing", "libGL.so.1: cannot open|libgthread-2.0.so.0: cannot open|libglib-2.0.so.0: cannot open",
   "OpenCV needs a graphics library of the system that servers and containers often lack.", "no-libgl"},
  // https://github.com/NVIDIA/nccl-tests/issues/188
  {"harmless-nccl-plugin", "libnccl-net.so: cannot open|NET/Plugin: No plugin found|NET/Plugin: Failed to find ncclNetPlugin|NET/IB : No device found",
   "NCCL looked for an optional network plug-in or card, and goes on without it.", ""},
  // https://github.com/whyisyoung/CADE/issues/2
  {"library-not-found", "cannot open shared object file|Could not load dynamic library|Could not dlopen library",
   "The loader did not find a library, which is harmless if it is TensorRT's libnvinfer.", "library-off-path library-missing"},
  // https://github.com/tensorflow/tensorflow/issues/34287
  {"cpu-fallback", "Cannot dlopen some GPU libraries|Skipping registering GPU devices|Could not find cuda drivers|Falling back to cpu",
   "The framework gave up on the GPU, and runs on the CPU.", "cpu-fallback library-missing library-off-path driver-missing"},
  // https://github.com/pytorch/pytorch/issues/28111
  {"cpu-build", "Torch not compiled with CUDA enabled|CUDA-enabled jaxlib is not installed|Unknown backend: 'gpu' requested|Unknown backend gpu|Unknown backend cuda",
   "The installed build is for the CPU only.", "cpu-fallback"},
  // https://github.com/pytorch/pytorch/issues/35710
  {"fabric-manager", "system not yet initialized",
   "On a machine with NVSwitch, NVIDIA's fabric manager is not running.", "fabric-manager"},
  // https://github.com/Grace9994/CoMoSVC/issues/6
  {"no-gpu", "no CUDA-capable device is detected|No CUDA GPUs are available",
   "The driver sees no GPU.", "gpu-hidden no-gpu-granted driver-missing driver-mismatch"},
  // https://github.com/hkchengrex/Cutie/issues/37
  {"load-without-gpu", "Attempting to deserialize object on a CUDA device",
   "The checkpoint was saved on a GPU, and PyTorch sees none.", "cpu-fallback gpu-hidden driver-missing driver-too-old no-gpu-granted"},
  // https://github.com/tensorflow/tensorflow/issues/2660
  {"nhwc-on-cpu", "only supports NHWC|only supports the NHWC tensor format",
   "An op with a layout for the GPU ran on the CPU, most often because TensorFlow found no GPU.", "cpu-fallback gpu-hidden no-gpu-granted needs-gpu"},
  // https://github.com/xl-sr/CAL/issues/4
  {"gpu-only-op", "No OpKernel was registered to support Op 'CudnnRNN|No OpKernel was registered to support Op 'NcclAllReduce",
   "The model has an op that runs only on a GPU, and TensorFlow found none.", "cpu-fallback gpu-hidden no-gpu-granted needs-gpu"},
  // https://github.com/tensorflow/models/issues/4968
  {"device-lacks-op", "because no supported kernel for GPU devices is available|was colocated with a group of nodes that required incompatible device",
   "The job puts an op on the GPU that TensorFlow has only for the CPU.", "op-needs-cpu"},
  // https://github.com/infocusp/tf_cnnvis/issues/14
  {"cannot-assign-device", "Cannot assign a device for operation|Cannot assign a device to node",
   "TensorFlow could not put an op on the device that the job names.", "cpu-fallback no-such-gpu op-needs-cpu gpu-hidden no-gpu-granted"},
  // https://github.com/wdrink/PyDeepFakeDet/issues/1
  {"device-ordinal", "invalid device ordinal|AssertionError: Invalid device id",
   "The job asks for a GPU with a number that it does not have.", "no-such-gpu"},
  // https://github.com/BenMSK/trajectory_prediction_TraPHic/issues/1
  {"mixed-devices", "Expected all tensors to be on the same device|Input type (torch.FloatTensor) and weight type (torch.cuda|Input type (torch.cuda.FloatTensor) and "
   "weight type (torch.FloatTensor)|indices should be either on cpu or on the same device",
   "One op got tensors that are on different devices.", "wrong-device"},
  // https://github.com/LorenFrankLab/spyglass/issues/1676
  {"gpu-busy", "busy or unavailable",
   "The GPU does not admit this process.", "gpu-busy"},
  // https://github.com/tensorflow/tensorflow/issues/57877
  {"cuda-after-fork", "re-initialize CUDA in forked|CUDA error: initialization error|Failed setting context",
   "CUDA could not start in this process.", "cuda-after-fork"},
  // https://github.com/vllm-project/vllm/issues/5222
  {"gpu-hardware", "uncorrectable ECC|uncorrectable NVLink|fallen off the bus|GPU is lost",
   "The GPU's hardware has failed.", "gpu-hardware"},
  // https://github.com/milesial/Pytorch-UNet/issues/258
  {"device-assert", "device-side assert triggered|t < n_classes` failed|srcIndex < srcSelectDimSize",
   "A check inside an earlier kernel has failed, most often of a label or an index.", "index-out-of-range gpu-fault"},
  // https://github.com/sshaoshuai/Pointnet2.PyTorch/issues/10
  {"gpu-fault", "illegal memory access|unspecified launch failure|misaligned address|illegal instruction was encountered",
   "An earlier kernel has faulted, and the call that reports this is rarely the cause.", "gpu-fault"},
  // https://github.com/JingyunLiang/VRT/issues/49
  {"host-memory", "by allocator cpu|by allocator mklcpu|DefaultCPUAllocator|std::bad_alloc|MemoryError: Unable to allocate|[Errno 12] Cannot allocate memory",
   "The job ran out of the host's memory, and not of the GPU's.", "host-memory", Topic::kOther},
  // https://github.com/NVIDIA/nccl-tests/issues/166
  {"nccl-shared-memory", "Error while creating shared memory segment|failed to extend /dev/shm/nccl",
   "NCCL could not get the shared memory that joins the ranks of one machine.", "small-shm-for-nccl"},
  // https://github.com/pytorch/pytorch/issues/5040
  {"bus-error", "Bus error (core dumped)|killed by signal: Bus error|Unexpected bus error encountered|Fatal Python error: Bus error|signal SIGBUS|Signal 7 (SIGBUS)|"
   "unable to write to file </torch_|unable to allocate shared memory(shm)",
   "The process used shared memory or a mapped file that has no room behind it.", "small-shm disk-full damaged-file"},
  // https://github.com/databrickslabs/dolly/issues/139
  {"disk-full", "No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing file",
   "The job could not write a file, because the disk, the quota or /dev/shm is full.", "disk-full small-shm", Topic::kOther},
  // https://github.com/tensorflow/tensorflow/issues/7025
  {"dst-tensor", "Dst tensor is not initialized",
   "TensorFlow had no GPU memory left to copy a tensor into.", "gpu-memory", Topic::kGpuMemory},
  // https://github.com/tensorflow/models/issues/7142
  {"gpu-memory", "OOM when allocating|CUDA out of memory|ResourceExhaustedError|RESOURCE_EXHAUSTED|ran out of memory trying to allocate",
   "The framework could not get the GPU memory that it asked for.", "gpu-memory", Topic::kGpuMemory},
  // https://github.com/tensorflow/tensorflow/issues/44832
  {"cublas-failed", "Blas ... launch failed|failed to run cuBLAS routine|without BLAS support",
   "cuBLAS could not start, or could not run a matrix product.", "gpu-unsupported gpu-memory gpu-fault library-mixed"},
  // https://github.com/tensorflow/tensorflow/issues/24828
  {"cudnn-failed", "Failed to get convolution algorithm|DNN library is not found|DNN library initialization failed|No algorithm worked|"
   "Unable to find a valid cuDNN algorithm|unable to find an engine|cuDNN launch failure|Fail to find the dnn implementation",
   "cuDNN could not start, or could not run a convolution.", "gpu-memory cudnn-mismatch cudnn-wrong-cuda gpu-unsupported library-mixed"},
  // https://github.com/torch/cutorch/issues/677
  {"library-start", "failed to create cublas handle|Could not create cudnn handle|cublas runtime error : library not initialized",
   "cuBLAS or cuDNN could not start.", "gpu-memory unwritable-cache cudnn-mismatch cudnn-wrong-cuda gpu-unsupported library-mixed"},
  // https://github.com/tensorflow/tensorflow/issues/48041
  {"cusolver-handle", "Failed to create cuSolverDN instance|when calling `cusolverDnCreate|gpusolverDnCreate...failed",
   "cuSOLVER could not start, most often because the framework's pool has left it no GPU memory.", "gpu-memory gpu-unsupported library-mixed"},
  // https://github.com/tensorflow/models/issues/5516
  {"nonfinite", "had NaN values|had Inf values|loss: nan|loss = nan|Nan in summary histogram|returned nan values|NaN loss",
   "A value of the job has become NaN or Inf.", "nonfinite-output gpu-unsupported known-defect"},
  // https://github.com/Kyubyong/expressive_tacotron/issues/9
  {"checkpoint-mismatch", "Restoring from checkpoint failed|Not found: Key...not found in checkpoint|NotFoundError...not found in checkpoint|Assign requires shapes of both "
   "tensors to match|Error(s) in loading state_dict|You are trying to load a weight file containing",
   "The checkpoint does not hold the weights that this model has.", "wrong-checkpoint", Topic::kOther},
  // https://github.com/CompVis/stable-diffusion/issues/93
  {"file-damaged", "failed finding central directory|UnpicklingError: invalid load key|pickle data was truncated|file signature not found|truncated file: eof|"
   "WeightsUnpickler error: Unsupported operand|DataLossError...truncated record|DataLossError...corrupted record",
   "A file of weights or data is cut short, or is not of the format that the code expects.", "damaged-file", Topic::kOther},
  // https://github.com/horovod/horovod/issues/3929
  {"nccl-duplicate-gpu", "Duplicate GPU detected",
   "Two ranks of the job use the same GPU.", "ranks-share-gpu"},
  // https://github.com/EvolvingLMMs-Lab/open-r1-multimodal/issues/7
  {"nccl-interface", "no socket interface found",
   "NCCL found no network interface that it may use.", "nccl-interface"},
  // https://github.com/pytorch/pytorch/issues/49846
  {"idle-hang", "stuck in init_process_group|hangs in init_process_group|hangs at init_process_group|sess.run hangs",
   "The job waits, and uses neither the CPU nor the GPU.", "forked-child-waits empty-queue rank-not-started"},
  // https://github.com/EasonXiao-888/MambaTree/issues/14
  {"nccl-network", "socketStartConnect: Connect to...failed|NCCL WARN Connect to...failed|NET/IB : Got completion from peer",
   "NCCL found no network that reaches the other ranks.", "nccl-network rank-missing"},
  // https://github.com/vllm-project/vllm/issues/14537
  {"nccl-system-error", "ncclSystemError|unhandled system error",
   "A call from NCCL to the operating system failed, most often for shared memory or the network.", "small-shm-for-nccl nccl-network rank-missing"},
  // https://github.com/pytorch/pytorch/issues/118369
  {"nccl-hang", "Watchdog caught collective operation timeout|Some NCCL operations have failed or timed out|watchdog got stuck|One or more tensors were submitted to "
   "be reduced, gathered or broadcasted by subset of ranks",
   "The ranks wait in a collective that never ends.", "rank-missing iommu nccl-network"},
  // https://github.com/neu-vi/ezflow/issues/194
  {"rendezvous-timeout", "Timed out initializing process group|The client socket has timed out|seconds waiting for clients|RendezvousTimeoutError",
   "Not every rank arrived at the start of the job.", "rank-missing nccl-network"},
  // https://github.com/showlab/Tune-A-Video/issues/90
  {"port-in-use", "The server socket has failed to listen|RuntimeError: Address already in use",
   "Another process has the port on which the ranks meet.", "port-in-use"},
  // https://github.com/SegmentationBLWX/sssegmentation/issues/22
  {"no-launcher", "env:// rendezvous: environment variable...not set|Default process group has not been initialized|KeyError: 'LOCAL_RANK'",
   "The script expects a launcher to tell it its rank, and was started without one.", "no-launcher"},
  // https://github.com/pytorch/pytorch/issues/43259
  {"ddp-unused-parameters", "Expected to have finished reduction in the prior iteration",
   "Some parameters got no gradient, and DistributedDataParallel waits for all of them.", "unused-parameters"},
  // https://github.com/pytorch/pytorch/issues/973
  {"open-files", "received 0 items of ancdata|Too many open files",
   "The process has reached its limit of open files.", "open-files"},
  // https://github.com/tensorflow/tensorflow/issues/41532
  {"threads", "creation via pthread_create() failed|pthread_create failed|can't start new thread|libgomp: Thread creation failed",
   "The system refused the process another thread.", "thread-limit host-memory"},
  // https://github.com/pytorch/pytorch/issues/8976
  {"killed", "killed by signal: Killed|terminated with signal SIGKILL|Signal 9 (SIGKILL)|exited on signal 9 (Killed)|Out of memory: Killed process|oom-kill event|"
   "Reason: OOMKilled|exit code 137",
   "Something ended the process with SIGKILL, most often because the host's memory ran out.", "host-memory time-limit"},
  // https://github.com/tensorflow/tensorflow/issues/19347
  {"segfault", "Segmentation fault|signal SIGSEGV|Signal 11 (SIGSEGV)",
   "Compiled code in the process used memory that it does not own.", "cudnn-mismatch library-mixed package-conflict cxx-abi-mismatch import-clash native-crash"},
  // https://github.com/THU-DA-6D-Pose-Group/GDR-Net/issues/16
  {"dataloader-worker", "DataLoader worker...exited unexpectedly",
   "A process that loads data has died, and an earlier line may say why.", "small-shm host-memory native-crash"},
  // https://github.com/matterport/Mask_RCNN/issues/1754
  {"keras-metrics-tensors", "'Model' object has no attribute 'metrics_tensors'|cannot import name 'multi_gpu_model' from 'keras.utils",
   "The code, most often Mask R-CNN, uses a list or a helper that Keras 2.3 or 2.4 removed.", "keras-2-2-5-code"},
  // https://github.com/keras-team/keras/issues/13540
  {"keras-add-weight-name", "add_weight() got multiple values for argument 'name'",
   "A custom layer passes the shape of a weight first, which Keras allowed before 2.3.", "weight-shape-first"},
  // https://github.com/MITDeepLearning/introtodeeplearning/issues/163
  {"keras3-layers", "add_weight() got multiple values for argument 'shape'|Unrecognized keyword arguments passed to DepthwiseConv2D: {'groups'",
   "A custom layer or a saved layer has the arguments of Keras 2, which Keras 3 refuses.", "keras2-code"},
  // https://github.com/tensorflow/probability/issues/1774
  {"keras3-internal", "module 'keras._tf_keras.keras' has no attribute '__internal__'",
   "An add-on, such as TensorFlow Probability 0.23, needs inner parts of Keras 2.", "keras2-code"},
  // https://github.com/keras-team/keras-applications/issues/72
  {"keras-input-shape-helper", "cannot import name '_obtain_input_shape'",
   "The code imports a private helper that Keras 2.2.1 left to the package keras-applications.", "input-shape-helper"},
  // https://github.com/qubvel/segmentation_models/issues/380
  {"keras-generic-utils", "module 'keras.utils' has no attribute 'generic_utils'|module 'keras.utils.generic_utils' has no attribute 'get_custom_objects'",
   "A package, most often segmentation_models or efficientnet, uses inner names of an old Keras.", "segmentation-models-keras"},
  // https://github.com/keras-team/keras/issues/13353
  {"keras-thread", "'_thread._local' object has no attribute 'value'",
   "Keras 2.3 fails when a second thread uses it, as in a web server.", "keras-in-thread"},
  // https://github.com/spotify/basic-pitch/issues/82
  {"keras-too-new", "cannot import name 'dtensor' from 'tensorflow.compat.v2.experimental'",
   "The installed Keras is newer than TensorFlow, and needs a part that TensorFlow lacks.", "package-conflict keras-newer-than-tf", Topic::kPackages},
  // https://github.com/tensorflow/tensorflow/issues/61204
  {"keras-private-copy", "input_lib' has no attribute 'DistributedDatasetInterface'|cannot import name '__version__' from 'tensorflow.python.keras'",
   "The code uses tensorflow.python.keras, an old copy of Keras that is broken since TensorFlow 2.13.", "private-keras"},
  // https://github.com/keras-team/keras/issues/19262
  {"keras-foreign-optimizer", "Could not interpret optimizer identifier: <keras|Could not interpret optimizer identifier: <tensorflow|Could not interpret "
   "optimizer identifier: <tf_keras",
   "The optimiser and the model come from two different copies of Keras.", "two-keras"},
  // https://github.com/keras-team/keras/issues/14875
  {"keras-lambda-python", "bad marshal data",
   "A file holds the byte code of another Python, most often in a Lambda layer of a saved model.", "lambda-of-other-python"},
  // https://github.com/tensorflow/tensorflow/issues/64685
  {"keras3-saved-model", "Unrecognized keyword arguments: 'batch_shape'",
   "Keras 2 was given a model file that Keras 3 wrote.", "keras3-model"},
  // https://github.com/tensorflow/tensorflow/issues/41929
  {"keras-functional-layer", "Unknown layer: 'Functional'",
   "The model file has a class name that came with TensorFlow 2.3.", "tf-2-3-model"},
  // https://github.com/keras-team/keras/issues/14191
  {"keras-ragged", "__init__() got an unexpected keyword argument 'ragged'|Unrecognized keyword arguments:', dict_keys(['ragged'",
   "The model was saved by a tf.keras that is newer than the Keras that loads it.", "tf-keras-model"},
  // https://github.com/tensorflow/models/issues/9373
  {"graph-too-new", "NodeDef mentions attr...not in Op",
   "The saved graph gives an op a setting that this TensorFlow does not know.", "newer-graph", Topic::kOther},
  // https://github.com/tensorflow/hub/issues/705
  {"text-op-unknown", "Op type not registered '{SentencepieceOp CaseFoldUTF8 NormalizeUTF8 RegexSplitWithOffsets WordpieceTokenizeWithOffsets}'",
   "The saved model uses an op of TensorFlow Text, which the job has not loaded.", "text-not-imported", Topic::kOther},
  // https://github.com/tensorflow/models/issues/4691
  {"op-unknown", "Op type not registered|No op named...in defined operations",
   "The saved graph has an op that this process does not know.", "newer-graph op-not-loaded", Topic::kOther},
  // https://github.com/RishabhMaheshwary/hard-label-attack/issues/3
  {"hub-module", "module 'tensorflow_hub' has no attribute '{Module LatestModuleExporter}'",
   "The code uses a class for TensorFlow 1 that TensorFlow Hub 0.16 removed.", "hub-0-15-code"},
  // https://github.com/tensorflow/probability/issues/1854
  {"probability-too-new", "This version of TensorFlow Probability requires TensorFlow version",
   "TensorFlow Probability is newer than the installed TensorFlow allows.", "probability-too-new", Topic::kPackages},
  // https://github.com/tflearn/tflearn/issues/1172
  {"tf-is-sequence", "cannot import name 'is_sequence' from 'tensorflow.python.util.nest'|util.nest' has no attribute 'is_sequence'",
   "The code, most often TFLearn, uses an inner function that TensorFlow 2.13 removed.", "tf-2-12-code"},
  // https://github.com/tensorflow/models/issues/11099
  {"tf-control-flow", "control_flow_ops' has no attribute '{case cond}'",
   "The code, most often tf-slim under the object detection API, uses inner names that TensorFlow 2.14 lacks.", "tf-2-13-code"},
  // https://github.com/tensorflow/models/issues/1562
  {"protos-not-compiled", "cannot import name '{string_int_label_map_pb2 anchor_generator_pb2 input_reader_pb2 preprocessor_pb2 eval_pb2}'|_pb2' from "
   "'object_detection.protos'",
   "The object detection API lacks the Python files that protoc makes.", "protos-not-compiled"},
  // https://github.com/tensorflow/models/issues/1842
  {"research-path", "No module named '{nets object_detection deeplab}'",
   "Python did not find a folder that comes with the code, most often one of tensorflow/models.", "research-off-path"},
  // https://github.com/tensorflow/tensorflow/issues/24931
  {"protobuf-too-old", "got an unexpected keyword argument 'serialized_options'",
   "Generated code needs protobuf 3.6, and an older one was imported.", "protobuf-3-6 two-protobufs", Topic::kPackages},
  // https://github.com/tensorflow/tensorflow/issues/94030
  {"protobuf-prototype", "'MessageFactory' object has no attribute 'GetPrototype'",
   "A package calls a method that protobuf 6 removed. TensorFlow only prints this at its import, and goes on.", "protobuf5-code", Topic::kPackages},
  // https://github.com/GrahamDumpleton/wrapt/issues/231
  {"wrapt-dict", "this __dict__ descriptor does not support '{_DictWrapper _TupleWrapper}'",
   "TensorFlow's wrappers of dictionaries do not work with wrapt 1.15 or newer.", "wrapt-too-new"},
  // https://github.com/matterport/Mask_RCNN/issues/2243
  {"skimage-bool", "ValueError: Input image dtype is bool. Interpolation is not defined",
   "The code, most often Mask R-CNN, resizes a mask of booleans, which scikit-image 0.19 refuses.", "skimage-0-18-code"},
  // https://github.com/cocodataset/cocoapi/issues/421
  {"linspace-float", "<class 'numpy.float64'> cannot be safely interpreted as an integer",
   "The code, most often an old pycocotools, gives np.linspace a float as the count, which NumPy 1.18 refuses.", "linspace-float"},
  // https://github.com/boyu-ai/Hands-on-RL/issues/86
  {"gym-seed", "Env' object has no attribute 'seed'",
   "The code calls env.seed, which Gym 0.26 removed.", "gym-0-25-code"},
  // https://github.com/ray-project/ray/issues/24133
  {"generator-randint", "_generator.Generator' object has no attribute 'randint'",
   "The code expects NumPy's old kind of random generator, which old releases of Gym had.", "old-generator"},
  // https://github.com/tensorflow/tensorflow/issues/17702
  {"absl-notebook", "Unknown command line flag 'f'",
   "The code reads the command line of a notebook's kernel as its own flags.", "flags-in-notebook"},
  // https://github.com/hunglc007/tensorflow-yolov4-tflite/issues/171
  {"devices-set-late", "devices cannot be modified after being initialized",
   "The job changes the settings of a GPU after TensorFlow has started it.", "devices-set-late", Topic::kOther},
  // https://github.com/zzh8829/yolov3-tf2/pull/225
  {"memory-growth-differs", "Memory growth cannot differ between GPU devices",
   "The job turns memory growth on for only some of its GPUs.", "growth-for-one-gpu", Topic::kOther},
  // https://github.com/tensorflow/tensorflow/issues/34568
  {"strategy-made-late", "Collective ops must be configured at program startup",
   "The job makes its MultiWorkerMirroredStrategy after TensorFlow has started.", "strategy-made-late", Topic::kOther},
  // https://github.com/tensorflow/tensorflow/issues/47174
  {"tf-not-deterministic", "A deterministic GPU implementation of|Deterministic GPU implementation of...not available",
   "The job asks for repeatable results, and TensorFlow cannot give them for this op.", "tf-determinism", Topic::kOther},
  // https://github.com/horovod/horovod/issues/4039
  {"horovod-other-framework", "HorovodVersionMismatchError",
   "Horovod was built for another release of the framework.", "horovod-stale"},
  // https://github.com/pytorch/pytorch/issues/103371
  {"cxx-standard", "or later compatible compiler is required to use '{PyTorch ATen}'|You need C++17 to compile PyTorch|C++ versions less than...are not "
   "supported|requires compiler and library support for the ISO C++",
   "The framework's headers need a newer C++ standard than the build uses.", "cxx-standard-too-old"},
  // https://github.com/facebookresearch/maskrcnn-benchmark/issues/685
  {"cuda-headers", "cuda_runtime.h: No such file|cuda_runtime_api.h: No such file|cusparse.h: No such file|cublas_v2.h: No such file|cusolverDn.h: No such "
   "file",
   "The compiler did not find a header of the CUDA toolkit.", "no-cuda-headers"},
  // https://github.com/triton-lang/triton/pull/1981
  {"libcuda-link", "cannot find '-lcuda'|libcuda.so cannot found",
   "Triton or a build links to libcuda.so, and the driver often brings only libcuda.so.1.", "no-libcuda-link"},
  // https://github.com/deepspeedai/DeepSpeed/issues/3223
  {"deepspeed-cuda", "does not match the version torch was compiled with|Cuda extensions are being compiled with a version of Cuda that does not match",
   "DeepSpeed or Apex refuses a CUDA toolkit that is not of PyTorch's CUDA version.", "nvcc-mismatch"},
  // https://github.com/Dao-AILab/flash-attention/issues/762
  {"flash-attention-gpu", "FlashAttention only supports Ampere GPUs or newer",
   "FlashAttention 2 needs a GPU of compute capability 8.0 or more.", "gpu-lacks-flash-attention", Topic::kOther},
  // https://github.com/karpathy/nanoGPT/pull/277
  {"bfloat16-gpu", "Current CUDA Device does not support bfloat16|Bfloat16 is only supported on GPUs with compute capability|Feature '.bf16' requires .target "
   "sm_80",
   "The job uses bfloat16, which needs a GPU of compute capability 8.0 or more.", "gpu-lacks-bfloat16", Topic::kOther},
  // https://github.com/triton-lang/triton/issues/4319
  {"fp8-gpu", "fp8e4nv data type is not supported on CUDA arch|type fp8e4nv not supported in this architecture",
   "A Triton kernel uses a type of FP8 that needs compute capability 8.9 or more.", "gpu-lacks-fp8", Topic::kOther},
  // https://github.com/MIC-DKFZ/nnUNet/issues/2188
  {"triton-old-gpu", "too old to be supported by the triton GPU compiler",
   "torch.compile needs a GPU of compute capability 7.0 or more.", "gpu-lacks-triton", Topic::kOther},
  // https://github.com/huggingface/transformers/issues/27769
  {"half-on-cpu", "cpu\" not implemented for 'Half'|\"LayerNormKernelImpl\" not implemented for 'Half'",
   "An op in float16 ran on the CPU, often because PyTorch found no GPU.", "cpu-fallback gpu-hidden no-gpu-granted half-on-cpu"},
  // https://github.com/cocktailpeanut/fluxgym/issues/283
  {"accelerate-p2p", "series doesn't support faster communication broadband via P2P or IB",
   "Accelerate refuses to start on several RTX 4000 GPUs unless direct copies are turned off.", "rtx-lacks-p2p", Topic::kOther},
  // https://github.com/bitsandbytes-foundation/bitsandbytes/issues/1307
  {"bitsandbytes-setup", "CUDA Setup failed despite GPU being available",
   "bitsandbytes could not load its library for this CUDA version.", "bitsandbytes-cuda library-off-path"},
  // https://github.com/bitsandbytes-foundation/bitsandbytes/issues/1492
  {"triton-ops", "No module named 'triton.ops'",
   "A package, most often bitsandbytes, imports a module that the Triton of PyTorch 2.6 lacks.", "bitsandbytes-too-old triton-ops-code"},
  // https://github.com/facebookresearch/xformers/issues/800
  {"xformers-unbuilt", "xFormers wasn't build with CUDA support|xFormers can't load C++/CUDA extensions",
   "xFormers could not load its GPU code, which fits only one release of PyTorch.", "xformers-mismatch"},
  // https://github.com/NVIDIA/apex/issues/499
  {"apex-unbuilt", "No module named '{fused_layer_norm_cuda amp_C fused_adam_cuda}'",
   "Apex was installed without its compiled parts.", "apex-unbuilt"},
  // https://github.com/NVIDIA/apex/issues/1063
  {"apex-namesake", "cannot import name 'UnencryptedCookieSessionFactoryConfig'",
   "The package apex on PyPI is for web sites, and is not NVIDIA's Apex.", "wrong-apex"},
  // https://github.com/open-mmlab/mmdetection/issues/3271
  {"mmcv-unbuilt", "No module named 'mmcv._ext'",
   "The installed MMCV lacks its compiled ops.", "mmcv-unbuilt"},
  // https://github.com/open-mmlab/mmcv/issues/2762
  {"mmcv1-names", "No module named '{mmcv.runner mmcv.parallel}'|cannot import name '{Config DictAction}' from 'mmcv'",
   "The code uses a part of MMCV 1 that MMCV 2 left to the package mmengine.", "mmcv1-code"},
  // https://github.com/open-mmlab/mmdetection/issues/12312
  {"mmcv-version", "is used but incompatible. Please install mmcv",
   "A package of OpenMMLab accepts only some releases of MMCV.", "mmcv-out-of-range"},
  // https://github.com/open-mmlab/mmdetection/issues/10962
  {"yapf-verify", "FormatCode() got an unexpected keyword argument 'verify'",
   "MMCV or MMEngine passes an argument that yapf 0.40.2 removed.", "yapf-too-new"},
  // https://github.com/facebookresearch/xformers/issues/818
  {"lightning1-arguments", "Trainer.__init__() got an unexpected keyword argument '{gpus auto_select_gpus auto_lr_find auto_scale_batch_size track_grad_norm "
   "amp_backend replace_sampler_ddp}'|'Trainer' has no attribute 'add_argparse_args'|Support for...epoch_end` has been removed in v2.0.0",
   "The code uses an argument or a method that Lightning 2 removed.", "lightning1-code", Topic::kOther},
  // https://github.com/pytorch/text/issues/1691
  {"torchtext-legacy", "No module named 'torchtext.legacy'|module 'torchtext' has no attribute 'legacy'",
   "The code uses a module that only torchtext 0.9 to 0.11 have.", "torchtext-legacy"},
  // https://github.com/navervision/lincir/issues/22
  {"hub-cached-download", "cannot import name 'cached_download' from 'huggingface_hub'",
   "A package, often an old diffusers, imports a function that huggingface_hub 0.26 removed.", "huggingface-hub-0-25-code"},
  // https://github.com/stanford-futuredata/ColBERT/issues/397
  {"transformers-adamw", "cannot import name 'AdamW' from 'transformers",
   "The code imports an optimiser that transformers 4.50 removed.", "transformers-adamw"},
  // https://github.com/huggingface/course/issues/987
  {"transformers-evaluation", "got an unexpected keyword argument 'evaluation_strategy'",
   "The code passes an argument that transformers 4.51 removed.", "transformers-4-50-code"},
  // https://github.com/baaivision/Emu3/issues/74
  {"transformers-cache", "Cache' object has no attribute '{get_max_length get_usable_length seen_tokens}'",
   "The model's own code uses a part of the cache that transformers 4.49 or 4.54 removed.", "transformers-4-48-code"},
  // https://github.com/city96/ComfyUI_ExtraModels/issues/114
  {"transformers-model-type", "but Transformers does not recognize this architecture",
   "The installed transformers has no code for this kind of model.", "transformers-too-old model-not-registered"},
  // https://github.com/meta-llama/llama3/issues/299
  {"transformers-rope", "`rope_scaling` must be a dictionary with...two fields",
   "The model, such as Llama 3.1, has settings that came with transformers 4.43.", "transformers-4-43-model"},
  // https://github.com/allenai/open-instruct/issues/738
  {"tokenizers-format", "data did not match any variant of untagged enum ModelWrapper",
   "The installed tokenizers cannot read tokenizer.json, most often because a newer one wrote it.", "tokenizers-0-20-file damaged-file"},
  // https://github.com/hiyouga/LlamaFactory/issues/8379
  {"transformers-torch-load", "Due to a serious vulnerability issue in `torch.load`",
   "Since 4.52, transformers refuses to call the torch.load of a PyTorch older than 2.6.", "unsafe-torch-load"},
  // https://github.com/huggingface/datasets/issues/7693
  {"datasets-scripts", "Dataset scripts are no longer supported",
   "The data set is loaded by a script, and datasets 4 no longer runs such scripts.", "datasets3-code"},
  // https://github.com/huggingface/transformers/issues/31385
  {"torch-pytree", "module 'torch.utils._pytree' has no attribute 'register_pytree_node'",
   "A package, most often transformers, uses a function that came with PyTorch 2.2.", "torch-2-2-code"},
  // https://github.com/cszn/USRNet/issues/23
  {"torch-old-fft", "module 'torch' has no attribute '{rfft irfft ifft}'",
   "The code uses a function that PyTorch 1.8 removed.", "torch-1-7-code"},
  // https://github.com/opengeos/geoai/issues/182
  {"torch-scheduler-verbose", "ReduceLROnPlateau.__init__() got an unexpected keyword argument 'verbose'|LR.__init__() got an unexpected keyword argument "
   "'verbose'",
   "The code passes an argument that PyTorch 2.7 removed from its schedulers.", "scheduler-verbose"},
  // https://github.com/pytorch/pytorch/issues/47243
  {"torch-file-version", "Attempted to read a PyTorch file with version...but the maximum supported version",
   "The file has a newer format than this PyTorch can read.", "newer-torch-file", Topic::kOther},
  // https://github.com/mlcommons/inference/issues/2056
  {"torch-script-weights-only", "Cannot use ``weights_only=True`` with TorchScript archives|Cannot use ``weights_only=True`` with files saved in the legacy",
   "torch.load refused a TorchScript file or a very old one, as it does by default since PyTorch 2.6.", "torch-weights-only"},
  // https://github.com/pytorch/tutorials/pull/2758
  {"cublas-not-deterministic", "this operation is not deterministic because it uses CuBLAS",
   "The job asks for repeatable results, and cuBLAS needs a variable for that.", "cublas-workspace", Topic::kOther},
  // https://github.com/pytorch/pytorch/issues/72831
  {"torch-not-deterministic", "does not have a deterministic implementation, but you set",
   "The job asks for repeatable results, and PyTorch cannot give them for this op.", "torch-determinism", Topic::kOther},
  // https://github.com/patrickloeber/pytorch-chatbot/issues/2
  {"main-guard", "start a new process before the current process has finished its bootstrapping phase",
   "Each new process imports the script again, and so starts the job again.", "no-main-guard"},
  // https://github.com/pytorch/ort/issues/102
  {"mkl-threads", "MKL_THREADING_LAYER=INTEL is incompatible with libgomp",
   "Conda's MKL and PyTorch use two different OpenMP libraries.", "mkl-threading"},
  // https://github.com/scverse/pertpy/issues/545
  {"jax-linear-util", "cannot import name 'linear_util' from 'jax'|No module named 'jax.linear_util'|module 'jax' has no attribute 'linear_util'",
   "A package, often an old Flax or Haiku, uses a module that JAX 0.4.24 removed.", "jax-linear-util"},
  // https://github.com/google-research/scenic/issues/476
  {"flax-optim", "cannot import name 'optim' from 'flax'|No module named 'flax.optim'|module 'flax' has no attribute 'optim'",
   "The code uses the optimisers that Flax 0.6 removed.", "flax-0-5-code"},
  // https://github.com/numpy/numpy/issues/12825
  {"numpy-1-16-pickle", "No module named 'numpy.core._multiarray_umath'",
   "A file or a package needs a module that came with NumPy 1.16, or the install of NumPy is broken.", "numpy-1-16-file"},
  // https://github.com/numpy/numpy/issues/28340
  {"numpy2-pickle", "No module named 'numpy._core'",
   "A file or a package that was made with NumPy 2 is loaded with NumPy 1.", "numpy2-file"},
  // https://github.com/pytorch/pytorch/issues/69894
  {"distutils-version", "module 'distutils' has no attribute 'version'|module 'setuptools._distutils' has no attribute 'version'",
   "The TensorBoard module of PyTorch 1.10 or older does not work with setuptools 59.6 or newer.", "setuptools-59-5-code"},
  // https://github.com/stanford-futuredata/ColBERT/issues/350
  {"pkg-resources-packaging", "cannot import name 'packaging' from 'pkg_resources'",
   "A package, such as an old PyTorch or CLIP, imports a name that setuptools 70 removed.", "setuptools-69-code"},
  // https://github.com/tensorflow/tensorboard/issues/7064
  {"pkg-resources", "No module named 'pkg_resources'",
   "A package imports pkg_resources, which only setuptools 81 and older have.", "no-pkg-resources"},
  // https://github.com/matterport/Mask_RCNN/issues/694
  {"missing-name", "ImportError: cannot import name|module 'keras.engine.topology' has no attribute",
   "The code asks a package for a name that this release does not have at that place.", "moved-name distant-name absent-name"},
  // https://github.com/tensorflow/tensorflow/issues/59006
  {"harmless-start-up", "Unable to register ... factory|TF-TRT Warning|NUMA node read from SysFS|binary is optimized|Your CPU supports instructions|oneDNN custom operations "
   "are on|Not creating XLA devices|All log messages before absl::InitializeLog|TensorFloat-32 will be used|could speed up CPU computations",
   "This message is harmless, and healthy jobs print it too.", ""},
  // https://github.com/tensorflow/tensorflow/issues/30580
  {"harmless-deprecation", "is deprecated. Please use tf.compat.v1|The TensorFlow contrib module will not be included|as a synonym of type is deprecated|Conversion of the second "
   "argument of issubdtype",
   "This only announces a change in a later release, and the job goes on.", ""},
  // https://github.com/tensorflow/tensorflow/issues/30580
  {"harmless-large-allocation", "exceeds 10% of system memory|exceeds 10% of free system memory|Converting sparse IndexedSlices to a dense Tensor",
   "TensorFlow only remarks that a tensor is large, and the job goes on.", ""},
}; return kRows; }
// clang-format on

}  // namespace tfguard
