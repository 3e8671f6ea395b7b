// For the libraries that TensorFlow must find but never calls here.
