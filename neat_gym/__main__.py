import sys

from neat_gym.cli.main import main

sys.exit(main())
