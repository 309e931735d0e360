"""What an agent is, finding one by its name, and asking it for moves."""

from .capabilities import (
    TIME_LIMIT,
    agreed_time_limit,
    close,
    has_probabilities,
    is_compiled,
    is_quick,
    moves_singly,
    valid_time_limit,
)
from .loading import (
    WEIGHTS_FILE,
    data_only,
    files_of,
    imported,
    make_importable,
    maker_of,
    name_of,
    parse_spec,
    ready_agent,
)
from .protocol import guarded, where_raised
from .seating import ask, ask_seated, one_for_each_seat, play_out, probabilities_of, ready_opponents
from .sources import OUR_PACKAGES, PACKAGE_NAME, PACKAGES, Package, is_installed, package_of
