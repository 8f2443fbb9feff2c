"""Writes the C source of hashgrove._native, which is cffi's binding of hashgrove.h.

The declarations are the header's own, and the source includes it, so a compiler checks them.
"""

import re
import sys
from pathlib import Path

from cffi import FFI


def main(output: str) -> None:
    header = (Path(__file__).parent.parent / "api/hashgrove.h").read_text()
    # cffi has no preprocessor. Of the directives it takes only those that define a number.
    header = re.sub(r"(?ms)^#ifdef __cplusplus$.*?^#endif$", "", header)
    header = re.sub(r"(?m)^#(?!define \w+ \d).*$|^HASHGROVE_API ", "", header)
    ffi = FFI()
    ffi.cdef(header)
    ffi.set_source("hashgrove._native", "#include <hashgrove.h>", compiler_verbose=False)
    ffi.emit_c_code(output)


if __name__ == "__main__":
    main(sys.argv[1])
