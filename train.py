"""Train one agent, or with -m a sweep. See `python train.py --help`."""

from distq.commands.train import main

if __name__ == "__main__":
    main()
