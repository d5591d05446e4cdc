"""Runs scraps of PTX through the CUDA driver's interface, on whichever libcuda.so.1 the loader finds."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

# A body has these registers. `t` is the thread's index in its block and `i` in the grid; array N starts at
# `baseN`, and `atN` is the address of the thread's own row of it.
KERNEL = """.version 8.0
.target sm_80
.address_size 64
{header}
.visible .entry scrap({parameters}) .maxntid 512 {{
.reg .b32 t, i, r<16>; .reg .b64 base<8>, at<8>, w<8>; .reg .pred p, q;
mov.u32 t, %tid.x; mov.u32 r0, %ctaid.x; mov.u32 r1, %ntid.x; mad.lo.u32 i, r0, r1, t; {addresses}
{body}
}}"""


class CudaError(Exception):
    pass


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    ]


def kernel_text(body, arrays, header=""):
    parameters = ", ".join(f".param .u64 array{n}" for n in range(len(arrays)))
    addresses = " ".join(
        f"ld.param.u64 base{n}, [array{n}]; mad.wide.u32 at{n}, i, {array.strides[0]}, base{n};"
        for n, array in enumerate(arrays)
    )
    return KERNEL.format(header=header, parameters=parameters, addresses=addresses, body=body)


class Card:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        if result := getattr(self.driver, name)(*arguments):
            text = c_char_p()
            self.driver.cuGetErrorString(result, byref(text))
            raise CudaError(f"{name}: error {result}: {(text.value or b'').decode()}")

    def make(self, name, *arguments):
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def upload(self, array):
        address = self.make("cuMemAlloc_v2", c_size_t(array.nbytes))
        self.call("cuMemcpyHtoDAsync_v2", address, array.tobytes(), c_size_t(array.nbytes), None)
        return address

    def download(self, address, like):
        array = np.empty(like.shape, like.dtype)
        self.call("cuMemcpyDtoHAsync_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes), None)
        self.call("cuStreamSynchronize", None)
        return array

    def function(self, text, name="scrap"):
        return self.make("cuModuleGetFunction", self.make("cuModuleLoadData", text.encode()), name.encode())

    def launch(self, function, addresses, threads=32, blocks=1, shared=0, stream=None):
        values = [c_uint64(address.value) for address in addresses]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        config = LaunchConfig((blocks, 1, 1), (threads, 1, 1), shared, stream)
        self.call("cuLaunchKernelEx", byref(config), function, pointers, None)

    def run(self, body, *arrays, header="", **shape):
        """Returns what the first array holds afterwards."""
        arrays = [np.ascontiguousarray(array) for array in arrays]
        addresses = [self.upload(array) for array in arrays]
        self.launch(self.function(kernel_text(body, arrays, header)), addresses, **shape)
        return self.download(addresses[0], arrays[0])

    def each_thread(self, body, threads=32, blocks=1, **options):
        """Returns what each thread leaves in r0."""
        results = np.zeros(threads * blocks, np.int32)
        body += "st.global.b32 [at0], r0;"
        return self.run(body, results, threads=threads, blocks=blocks, **options)

    def apply(self, body, result_type, *inputs):
        """Runs `body` on each element; it reads a, b, c and sets d."""
        arrays = [np.zeros(len(inputs[0]), result_type), *inputs]
        bits = [8 * array.itemsize for array in arrays]
        text = "".join(
            f".reg .b{bits[n]} {name}; ld.global.b{bits[n]} {name}, [at{n}];"
            for n, name in enumerate("dabc"[: len(arrays)])
        )
        return self.run(f"{text} {body}; st.global.b{bits[0]} [at0], d;", *arrays, threads=len(inputs[0]))
