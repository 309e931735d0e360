"""What a result holds, and how it is shown.

`layouts/` lays each kind of result out in the blocks of `blocks.py`. Then `text.py`, `page.py` and
`spreadsheet.py` each draw any layout, and know nothing of the kinds.
"""

from .files import check_results_path, load_results, save_results
from .results import Results
from .text import Line, as_text
