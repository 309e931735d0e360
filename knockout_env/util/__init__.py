"""Checking arguments, and reading and writing files."""

from ..core import working_time
from .checks import (
    callback,
    flag,
    instance_of,
    is_dict,
    is_list,
    known_names,
    listed,
    number,
    one_of,
    show,
    valid_seed,
    whole_number,
)
from .files import (
    Output,
    StrPath,
    blamed_on,
    check_different,
    check_format,
    check_writable,
    do_each,
    read_text,
    readable,
    same_file,
    write_atomically,
)
from .global_rng import seeded_globals
from .interrupts import SIGNALS, deferred, interruptible, stop_requested
from .json_text import json_values
from .pickling import publish, stored
from .streams import secure_streams
