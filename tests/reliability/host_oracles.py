"""A pytest plugin for runs under QEMU, which calls the oracles in the host's Python.

So Arm's results are held against the very bits of the x86-64 oracles, and only foveal is emulated.
FOVEAL_HOST_PYTHON names that Python, which runs this file as a program.
"""

import functools
import importlib
import os
import pickle
import subprocess
import sys
import threading
import types

import numpy as np

MODULES = "cv2", "onnx", "onnxruntime"
LOCK = threading.Lock()


def send(pipe, value, number_of):
    pickler = pickle.Pickler(pipe)
    pickler.persistent_id = number_of
    pickler.dump(value)
    pipe.flush()


def receive(pipe, object_of):
    unpickler = pickle.Unpickler(pipe)
    unpickler.persistent_load = object_of
    return unpickler.load()


def serve():
    held = []

    def hold_unless_plain(value):
        home = getattr(value if callable(value) else type(value), "__module__", None) or ""
        is_plain = home.split(".")[0] in ("builtins", "numpy")
        if is_plain and not isinstance(value, types.ModuleType | types.MethodType):
            return None
        held.append(value)
        return len(held) - 1

    while sys.stdin.buffer.peek(1):
        function, arguments, keywords = receive(sys.stdin.buffer, held.__getitem__)
        arrays = {i: x.copy() for i, x in enumerate(arguments) if isinstance(x, np.ndarray)}
        try:
            result, error = function(*arguments, **keywords), None
        except Exception as raised:
            kind = AttributeError if isinstance(raised, AttributeError) else RuntimeError
            result, error = None, kind(str(raised))
        written = {i: arguments[i] for i in arrays if arguments[i].tobytes() != arrays[i].tobytes()}
        send(sys.stdout.buffer, (result, error, written), hold_unless_plain)


@functools.cache
def host():
    command = [os.environ["FOVEAL_HOST_PYTHON"], "-I", __file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def call(function, *arguments, **keywords):
    with LOCK:
        request = function, arguments, keywords
        send(host().stdin, request, lambda x: x._number if isinstance(x, Remote) else None)
        result, error, written = receive(host().stdout, Remote)
    if error:
        raise error
    for index, array in written.items():
        arguments[index][...] = array
    return result


class Remote:
    """An object of the host's Python."""

    def __init__(self, number):
        vars(self)["_number"] = number

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, call(getattr, self, name))

    def __setattr__(self, name, value):
        call(setattr, self, name, value)

    def __call__(self, *arguments, **keywords):
        return call(self, *arguments, **keywords)

    def __array__(self, dtype=None, copy=None):
        return call(np.asarray, self, dtype)


class Module(types.ModuleType):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        module = call(importlib.import_module, self.__name__)
        return vars(self).setdefault(name, getattr(module, name))


def pytest_configure():
    """Pillow's wheel for Arm fuses the products of its resize, and so gives other pixels."""
    importlib.import_module("oracles").Image = Module("PIL.Image")


if __name__ == "__main__":
    serve()
else:
    sys.modules.update({name: Module(name) for name in MODULES})
