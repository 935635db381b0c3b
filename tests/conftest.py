import os
import signal

import hypothesis

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.pop("NEAT_GYM_COMMAND", None)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
