"""`python -m phenomot` is the `phenomot` command."""

from phenomot.cli.app import main

if __name__ == "__main__":
    main()
