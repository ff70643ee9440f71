"""As much of TensorRT as ocr-rt calls. An engine is its ONNX graph, which OpenVINO runs when the stream comes to it."""

import ctypes
import os
from types import SimpleNamespace

import numpy as np

from ocr_rt.engines.openvino import ov

__version__ = "stand-in"
NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
BuilderFlag = SimpleNamespace(TF32=6)
TensorIOMode = SimpleNamespace(INPUT=1, OUTPUT=2)

_driver = ctypes.CDLL("libcuda.so.1")
_driver.emulated_is_on_device.restype = ctypes.c_bool
_queued, _loggers = [], set()


class Logger:
    WARNING = 2

    def __init__(self, severity):
        _loggers.add(self)
        assert len(_loggers) == 1, "TensorRT keeps the first logger of a process, and would call it after it is freed"


class Builder:
    def __init__(self, logger):
        pass

    def create_network(self, flags):
        return SimpleNamespace()

    def create_builder_config(self):
        return SimpleNamespace(clear_flag=lambda flag: None)

    def build_serialized_network(self, network, config):
        return network.onnx


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, onnx):
        self._network.onnx = onnx
        return True


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, onnx):
        return _Engine(onnx)


def nptype(kind):
    return kind.to_dtype()


class _Engine:
    """It is its own execution context."""

    def __init__(self, onnx):
        core = ov.Core()
        self._model = core.compile_model(core.read_model(onnx), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        self._inputs = {port.get_node().get_friendly_name(): port for port in self._model.inputs}
        self._outputs = {port.any_name: port for port in self._model.outputs}
        self._ports, self._addresses = self._inputs | self._outputs, {}
        self.num_io_tensors = len(self._ports)

    def get_tensor_name(self, index):
        return list(self._ports)[index]

    def get_tensor_shape(self, name):
        return self._ports[name].shape

    def get_tensor_dtype(self, name):
        return self._ports[name].element_type

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def create_execution_context(self):
        return self

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return address % 256 == 0

    def execute_async_v3(self, stream):
        addresses = dict(self._addresses)

        @ctypes.CFUNCTYPE(None)
        def work():
            results = self._model([self._at(name, addresses[name]) for name in self._inputs])
            for name, port in self._outputs.items():
                self._at(name, addresses[name])[...] = results[port]

        _queued.append(work)
        _driver.emulated_queue(ctypes.c_void_p(stream), work)
        return True

    def _at(self, name, address):
        like = np.empty(tuple(self.get_tensor_shape(name)), nptype(self.get_tensor_dtype(name)))
        if not _driver.emulated_is_on_device(ctypes.c_void_p(address), ctypes.c_size_t(like.nbytes)):
            print(f"emulated GPU: {name} is outside live memory", flush=True)
            os.abort()  # an exception cannot leave a callback
        return np.ndarray(like.shape, like.dtype, (ctypes.c_byte * like.nbytes).from_address(address))
