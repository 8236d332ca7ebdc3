from typing import Annotated

import numpy as np
import pytest

from palm_runtime import OptionError, PalmFinder
from palm_runtime.schema import Range, parse


def test_options_may_be_numpy_numbers():
    finder = PalmFinder(roi_size=np.int64(96), min_hand=np.float32(0.3))
    assert (finder.describer.roi_size, type(finder.describer.roi_size)) == (96, int)


@pytest.mark.parametrize("value", [np.nan, -np.inf, np.float32("nan"), 10**400, np.True_, "1"])
@pytest.mark.parametrize("kind", [float, Annotated[int, Range(0, 9)]])
def test_what_is_no_number_is_refused_by_its_key(kind, value):
    with pytest.raises(OptionError, match=r"^gain: expected"):
        parse(kind, value, "gain")
