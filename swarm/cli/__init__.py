"""The command line: parse, call one operation, show."""

import atexit
import gc

# Most commands do little but import, which makes no garbage. Looking for it would take a fifth of their time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
