"""Times each feature through the interfaces that users call. Prints a Markdown table a section."""

import argparse
import importlib

from stopwatch import SECTIONS

from neat_gym._internal.text import number

MODULES = "training ask_tell own_fitness growth files hyperneat walkers learners commands"
for module in MODULES.split():
    importlib.import_module(module)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    for name in parser.parse_args().sections or SECTIONS:
        function, titles = SECTIONS.get(name) or parser.error(f"no section {name!r}")
        print(f"\n| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
        for row in function():
            print(
                "|",
                " | ".join(cell if isinstance(cell, str) else number(cell) for cell in row),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
