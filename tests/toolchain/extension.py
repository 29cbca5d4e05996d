"""A small real CUDA extension. It leaves out torch's large headers, so it builds in seconds."""

from tests.builders import write

_SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="doubler",
    version="1.0",
    ext_modules=[CUDAExtension("doubler", ["module.cpp", "kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
"""
_KERNEL = """\
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

int launch(float *values, int count) {
    twice<<<1, count>>>(values);
    return cudaGetLastError();
}
"""
_MODULE = """\
#include <Python.h>
#include <c10/util/Exception.h>

int launch(float *values, int count);

static PyObject *twice(PyObject *, PyObject *arguments) {
    unsigned long long address;
    int count;
    if (!PyArg_ParseTuple(arguments, "Ki", &address, &count)) return nullptr;
    TORCH_CHECK(count <= 1024, "too many values");
    return PyLong_FromLong(launch(reinterpret_cast<float *>(address), count));
}

static PyMethodDef methods[] = {{"twice", twice, METH_VARARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "doubler", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_doubler() { return PyModule_Create(&module); }
"""


def write_extension(folder):
    for name, text in {"setup.py": _SETUP, "kernel.cu": _KERNEL, "module.cpp": _MODULE}.items():
        write(folder / name, text)
    return folder
