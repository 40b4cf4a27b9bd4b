"""Two real failures of Triton, an expected one, and passing tests."""

import kernels
import pytest


def test_expected():
    with pytest.raises(RuntimeError):
        kernels.build("narrow")


@pytest.mark.parametrize("number", range(5))
def test_asm(number):
    kernels.build("asm")


def test_narrow():
    kernels.build("narrow")


def test_fine():
    kernels.build("fine")
