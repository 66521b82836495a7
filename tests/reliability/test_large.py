"""One image of more than 2^31 bytes. It takes up to 14 GB of the device."""

import foveal as fv
import pytest
from conftest import DEVICES
from jobs import LOCAL, WHOLE, pattern
from support import assert_same


@pytest.fixture(scope="module", params=DEVICES)
def large(request):
    try:
        return pattern(46_400, 46_464, request.param)
    except fv.OutOfMemory:
        pytest.skip("the device cannot allocate 2.2 GB at once")


@pytest.mark.parametrize("name", LOCAL)
def test_the_last_corner_is_right(large, name):
    image, corner = large
    job = fv.fuse(LOCAL[name])
    assert_same(job(image)[-40:, -40:].numpy(), job(corner(200))[-40:, -40:])


@pytest.mark.parametrize("name", WHOLE)
def test_past_a_stated_limit_it_is_refused(large, name):
    with pytest.raises(fv.InvalidArgument, match="pixels"):
        WHOLE[name](large[0])
