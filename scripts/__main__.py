"""For `torchrun -m clipcodec.scripts`."""

import sys

from .main import main

if __name__ == "__main__":
    sys.exit(main())
