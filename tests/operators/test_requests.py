"""A long life of mixed requests. A CUDA graph takes host memory too, so a leak of them would show here."""

import resource

import numpy as np
import pytest
from libsinter import NO_DEVICE, SinterError, open_context

WIDEST = 200
SCRIPT = f"""
local g = require("sinter").graph()
local T = g:dim("T", 1, {WIDEST})
g:entry("e", function()
  local y = g:input("x", "f32", {{ T, 8 }}):linear(g:input("w", "f32", {{ 8, 8 }}))
  return {{ order = y:argsort() }}
end)
return g
"""


def peak_kib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def serve(context, widths):
    random = np.random.default_rng(0)
    for width in widths:
        x = random.permutation(width * 8).reshape(width, 8)
        np.testing.assert_array_equal(context.run("e", x=x, w=np.eye(8))["order"], x.argsort())


def test_2000_requests_of_mixed_widths_take_no_more_memory(sinter, build, tmp_path):
    (tmp_path / "e.lua").write_text(SCRIPT)
    sinter(
        "compile", "e.lua", "--target", "portable", "--kernels", "precompiled", "-o", "e.plan", cwd=tmp_path
    )
    try:
        with open_context(build, tmp_path / "e.plan", device="cuda") as context:
            serve(context, range(1, WIDEST + 1))
            before = peak_kib()
            serve(context, np.random.default_rng(1).integers(1, WIDEST + 1, 2000))
            assert peak_kib() - before < 4096
    except SinterError as error:
        if error.status == NO_DEVICE:
            pytest.skip(f"needs a GPU: {error}")
        raise
