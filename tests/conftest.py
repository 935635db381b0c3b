import os

import hypothesis

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.pop("NEAT_GYM_COMMAND", None)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
