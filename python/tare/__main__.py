"""The `tare` command, which is a native program that takes this process over."""

import os
import signal
import sys
from typing import NoReturn

from ._files import native_file


def main() -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(native_file("tare"), ["tare", *sys.argv[1:]])


if __name__ == "__main__":
    main()
