"""For `python -m knockout_cli` and `torchrun -m knockout_cli`."""

from . import main

if __name__ == "__main__":
    main()
