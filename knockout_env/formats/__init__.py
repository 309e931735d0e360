"""Games and positions as files."""

from .dataset import Dataset, is_dataset
from .mistakes import Mistake, mistake_in, record_of_mistake
from .record_files import read_game
from .typed_position import read_notes
